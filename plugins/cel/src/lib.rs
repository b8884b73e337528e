//! CEL conditions over JSON, parsed and checked once, when the configuration is read.
//!
//! The language is CEL's standard library, optional values, cel-go's strings extension, `now()`
//! and `quantity(string)`. Numbers of different types can be compared.

mod library;
mod names;
mod value;

use std::{fmt, sync::Arc};

use cel::{ExecutionError, IdedExpr, ParseError, ParseErrors, Value};
use serde_json::Value as Json;

use crate::names::Use;

/// The clock. It is always a function, and also a variable where it is listed as one.
pub const NOW: &str = "now";

const MOST_BYTES: usize = 8192;
/// The parser and the interpreter recurse, and a sandbox has a small stack.
const MOST_NESTING: u16 = 32;

/// A condition that names nothing unknown. Cheap to clone, and equal to one with the same source.
#[derive(Clone)]
pub struct Expression(Arc<Parsed>);

struct Parsed {
    source: String,
    tree: IdedExpr,
    uses: Vec<Use>,
}

impl Expression {
    /// Parses a condition on these variables. An error in it is placed as `line:column`.
    pub fn parse(source: &str, variables: &[&str]) -> Result<Self, String> {
        if source.len() > MOST_BYTES {
            return Err(format!("longer than {MOST_BYTES} bytes: split it in two"));
        }
        sheltered(|| {
            let env = library::env()?;
            let parser = env.parser().max_recursion_depth(MOST_NESTING);
            let (mut tree, places) =
                parser.parse_with_source_info(source).map_err(|e| syntax(&e))?;
            let uses = names::resolve(&mut tree, &places, &env, variables)?;
            Ok(Self(Arc::new(Parsed { source: source.into(), tree, uses })))
        })
    }

    /// The text that it was parsed from.
    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// Whether it reads a variable. One that calls `now()` mentions [`NOW`].
    pub fn mentions(&self, variable: &str) -> bool {
        self.paths(variable).next().is_some()
    }

    /// Whether all that it reads of a variable is at or below one of these paths of fields.
    pub fn stays_within(&self, variable: &str, known: &[&[&str]]) -> bool {
        let is_below =
            |path: &[String], known: &[&str]| path.get(..known.len()).is_some_and(|it| it == known);
        self.paths(variable).all(|path| known.iter().any(|known| is_below(path, known)))
    }

    /// Refuses to read any field of a variable but these, unless it asks whether that one exists.
    pub fn require_fields(&self, variable: &str, fields: &[&str]) -> Result<(), String> {
        let uses = || self.0.uses.iter().filter(|it| it.variable == variable);
        let is_asked = |field| uses().any(|it| it.is_guarded && it.path.first() == Some(field));
        for Use { path, place, .. } in uses() {
            if let Some(field) = path.first()
                && !fields.contains(&field.as_str())
                && !is_asked(field)
            {
                return Err(names::unknown("field", field, *place, fields));
            }
        }
        Ok(())
    }

    /// Whether it holds for these values, at a time in milliseconds since 1970.
    ///
    /// A whole JSON number is an `int` and any other a `double`. A variable that it does not
    /// [mention](Self::mentions) may be left out.
    pub fn test(&self, variables: &[(&str, &Json)], now_millis: u64) -> Result<bool, String> {
        sheltered(|| {
            let mut context = cel::Context::with_env(library::env()?);
            if self.mentions(NOW) {
                library::set_clock(&mut context, now_millis)?;
            }
            for (name, json) in variables.iter().filter(|(name, _)| self.mentions(name)) {
                let paths: Vec<_> = self.paths(name).collect();
                context.add_variable_as_val(*name, value::parts(json, &paths));
            }
            match context.resolve(&self.0.tree) {
                Ok(Value::Bool(holds)) => Ok(holds),
                Ok(other) => Err(format!(
                    "the expression must be true or false, but its type is {}",
                    other.type_of()
                )),
                Err(error @ ExecutionError::NoSuchKey(_)) => Err(format!(
                    "the expression failed: {}; test for it first with `has()` or `in`",
                    brief(error)
                )),
                Err(error) => Err(format!("the expression failed: {}", brief(error))),
            }
        })
    }

    fn paths(&self, variable: &str) -> impl Iterator<Item = &[String]> {
        self.0.uses.iter().filter(move |it| it.variable == variable).map(|it| it.path.as_slice())
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.source() == other.source()
    }
}

impl Eq for Expression {}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Expression").field(&self.source()).finish()
    }
}

fn syntax(errors: &ParseErrors) -> String {
    // Later errors are mostly consequences of the first.
    match errors.errors.first() {
        None => "not valid CEL".into(),
        Some(error) if error.msg.contains("Recursion limit") => {
            format!("nested more than {MOST_NESTING} deep: split it in two")
        }
        Some(ParseError { pos: (line, column), msg, .. }) => {
            format!("not valid CEL at {line}:{column}: {}", brief(msg))
        }
    }
}

/// The start of an error, which may quote a whole object.
fn brief(error: impl fmt::Display) -> String {
    format!("{:.400}", error.to_string())
}

/// Stands in for the sandbox: gives the `cel` crate the stack that our limits call for, which
/// unoptimised is more than a thread has, and makes a panic in it an error.
#[cfg(not(target_arch = "wasm32"))]
fn sheltered<T: Send>(work: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
    const STACK_BYTES: usize = 32 << 20;
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("cel".into()).stack_size(STACK_BYTES);
        let thread = thread.spawn_scoped(scope, work);
        let outcome = thread.map_err(|error| format!("cannot start a thread: {error}"))?.join();
        outcome
            .unwrap_or_else(|_| Err("the CEL library crashed on it; write it another way".into()))
    })
}

#[cfg(target_arch = "wasm32")]
fn sheltered<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    work()
}
