//! The API server's selector syntax.

use serde_json::Value;

use crate::bindings::wit::kubernetes::Query;
use crate::selector::{Operator, Requirement};

/// Returns a test for whether the query selects an object.
pub fn selection(query: &Query) -> Result<impl Fn(&Value) -> bool, String> {
    let labels = parse(query.label_selector.as_deref().unwrap_or_default())?;
    let fields = parse(query.field_selector.as_deref().unwrap_or_default())?;
    Ok(move |object: &Value| {
        labels.iter().all(|term| term.accepts(object["metadata"]["labels"][&term.key].as_str()))
            && fields.iter().all(|term| term.accepts(Some(&field(object, &term.key))))
    })
}

fn field(object: &Value, path: &str) -> String {
    match path.split('.').fold(object, |value, key| &value[key]) {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn parse(selector: &str) -> Result<Vec<Requirement>, String> {
    let mut in_set = false;
    let ends_term = |character| {
        in_set = character == '(' || (in_set && character != ')');
        character == ',' && !in_set
    };
    selector.split(ends_term).map(str::trim).filter(|term| !term.is_empty()).map(term).collect()
}

fn term(term: &str) -> Result<Requirement, String> {
    use Operator::{DoesNotExist, Exists, In, NotIn};
    let binary = [("!=", NotIn), ("==", In), ("=", In), (" notin ", NotIn), (" in ", In)]
        .into_iter()
        .find_map(|(symbol, operator)| Some((term.split_once(symbol)?, operator)));
    let (key, operator, values) = match (binary, term.strip_prefix('!')) {
        (Some(((key, values), operator)), _) => {
            let values = values.trim().trim_matches(['(', ')']).split(',');
            (key.trim(), operator, values.map(|value| value.trim().into()).collect())
        }
        (None, Some(key)) => (key.trim(), DoesNotExist, Vec::new()),
        (None, None) => (term, Exists, Vec::new()),
    };
    if key.is_empty() || !key.chars().all(|c| c.is_ascii_alphanumeric() || "./_-".contains(c)) {
        return Err(format!("`{term}` is not a valid selector"));
    }
    Ok(Requirement { key: key.into(), operator, values })
}
