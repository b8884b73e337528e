//! Holds a driver's answers to what the WIT promises of them, and makes their text fit for a status.

use std::collections::HashSet;

use crate::{
    text::{excerpt, tidy},
    wit,
};

const MAX_CURSOR_BYTES: usize = 4 << 10;
/// An id is handed back to the driver, so it is refused where other text would be shortened.
const MAX_ID_BYTES: usize = 253;
const MAX_DETAILS: usize = 32;

/// How an answer breaks the contract, if it does.
type Verdict = Result<(), String>;

pub(super) fn progress(progress: &mut wit::Progress, is_evacuation: bool) -> Verdict {
    let bytes = progress.cursor.as_ref().map_or(0, String::len);
    if bytes > MAX_CURSOR_BYTES {
        return Err(format!("returned a cursor of {bytes} bytes, where 4 KiB is the most"));
    }
    if matches!(progress.state, wit::State::Paused | wit::State::Cancelled) && !is_evacuation {
        return Err("answered paused or cancelled, which only an evacuation can be".into());
    }
    progress.job.iter_mut().chain([&mut progress.message]).for_each(tidy);
    Ok(())
}

pub(super) fn reading(wit::Reading { cluster, volumes, doubt }: &mut wit::Reading) -> Verdict {
    ids("member", cluster.members.iter().map(|member| &member.id))?;
    ids("voter", cluster.voters.iter().map(|voter| &voter.member))?;
    ids("volume", volumes.iter().map(|volume| &volume.id))?;
    doubt.iter_mut().chain(&mut cluster.problem).for_each(tidy);
    details(&mut cluster.details);
    for member in &mut cluster.members {
        member.format.iter_mut().chain([&mut member.status]).for_each(tidy);
        details(&mut member.details);
    }
    for volume in volumes {
        volume.pinned.iter_mut().chain([&mut volume.name]).for_each(tidy);
    }
    Ok(())
}

pub(super) fn assessment(assessment: &mut wit::Assessment) -> Verdict {
    tidy(&mut assessment.format);
    findings(&mut assessment.findings)
}

/// With no plugin's name before them, a backend's findings are told apart only by their own.
pub(super) fn findings(findings: &mut [wit::Finding]) -> Verdict {
    for wit::Finding { check, message, .. } in findings {
        if check.is_empty() {
            return Err("returned a finding without the name of its check".into());
        }
        tidy(check);
        tidy(message);
    }
    Ok(())
}

fn ids<'a>(noun: &str, ids: impl ExactSizeIterator<Item = &'a String>) -> Verdict {
    let mut seen = HashSet::with_capacity(ids.len());
    for id in ids {
        if !(1..=MAX_ID_BYTES).contains(&id.len()) {
            return Err(format!("listed a {noun} whose id is empty or over {MAX_ID_BYTES} bytes"));
        }
        if !seen.insert(id) {
            return Err(format!("listed the {noun} {} twice", excerpt(id)));
        }
    }
    Ok(())
}

fn details(pairs: &mut Vec<(String, String)>) {
    pairs.truncate(MAX_DETAILS);
    pairs.iter_mut().flat_map(|(key, value)| [key, value]).for_each(tidy);
}
