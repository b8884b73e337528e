//! A claim's pin, and the commands that change it.

use std::fmt;

use haulout_sdk::annotation::Claim;

/// More than a UUID has, and few enough that an Event keeps room for the fix.
const CHARACTERS_SHOWN: usize = 48;

/// The annotation by which a claim names its storage node.
pub struct Pin<'a> {
    pub claim: &'a Claim,
    /// The key to write, which outranks the legacy ones.
    current_key: &'a str,
    key: &'a str,
    value: &'a str,
    /// The keys that would pin the claim if `key` alone were removed.
    outranked: Vec<&'a str>,
}

impl<'a> Pin<'a> {
    /// The claim's pin, if it has one. An empty value is one only under the current key.
    pub fn on(claim: &'a Claim, current_key: &'a str, legacy_keys: &'a [String]) -> Option<Self> {
        let entry = |key: &'a str| Some((key, claim.annotation(key)?.trim()));
        let legacy = (legacy_keys.iter().filter_map(|key| entry(key)))
            .filter(|(key, value)| *key != current_key && !value.is_empty());
        let mut entries = entry(current_key).into_iter().chain(legacy);
        let (key, value) = entries.next()?;
        let outranked = entries.map(|(key, _)| key).collect();
        Some(Self { claim, current_key, key, value, outranked })
    }

    /// The UUID that it names, or what is wrong with its value.
    pub fn target(&self) -> Result<&'a str, &'static str> {
        match self.value {
            "" => Err("is empty"),
            id if is_uuid(id) => Ok(id),
            _ => Err("is not a UUID"),
        }
    }

    /// The command that pins the claim to `id`, which must be safe in a shell.
    pub fn set(&self, id: &str) -> String {
        self.annotate(&format!("{}={id} --overwrite", self.current_key))
    }

    /// The command that leaves the claim with no pin.
    pub fn unset(&self) -> String {
        let keys = [self.key].into_iter().chain(self.outranked.iter().copied());
        self.annotate(&keys.map(|key| format!("{key}-")).collect::<Vec<_>>().join(" "))
    }

    fn annotate(&self, arguments: &str) -> String {
        let Claim { namespace, name, .. } = self.claim;
        format!("kubectl annotate pvc {name} -n {namespace} {arguments}")
    }
}

impl fmt::Display for Pin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { claim: Claim { namespace, name, .. }, key, value, .. } = self;
        let shown: String = value.chars().take(CHARACTERS_SHOWN).collect();
        let rest = if shown.len() < value.len() { "…" } else { "" };
        write!(f, "PVC {namespace}/{name} is pinned by {key}={shown:?}{rest}")
    }
}

/// Whether `text` is a UUID in its hyphenated form, in either case.
pub fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

/// Whether `text` has the form of an annotation's key, and so is safe in a shell.
pub fn is_key(text: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_alphanumeric();
    text.splitn(2, '/').all(|part| {
        part.starts_with(is_letter)
            && part.ends_with(is_letter)
            && part.chars().all(|c| is_letter(c) || "-_.".contains(c))
    })
}
