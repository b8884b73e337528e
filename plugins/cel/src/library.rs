//! The functions that an expression can call.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use cel::{
    Context, DeclarationError, Env, ExecutionError, IdedExpr, Value,
    common::{
        ast::{CallExpr, Expr},
        types::{CelDouble, CelMap, CelNull, CelString, DYN_TYPE},
        value::CowVal,
    },
    extensions,
};
use chrono::DateTime;

use crate::NOW;

/// No source can spell this name.
const NULL_AS_EMPTY: &str = "@null_as_empty";

pub fn env() -> Result<Arc<Env>, String> {
    static ENV: LazyLock<Result<Arc<Env>, String>> =
        LazyLock::new(|| declare().map(Arc::new).map_err(|error| error.to_string()));
    ENV.clone()
}

fn declare() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.add_extension(extensions::strings)?;
    cel::add_overload!(env, fn quantity: (CelString) -> Result<CelDouble>)?;
    env.add_overload(NULL_AS_EMPTY, NULL_AS_EMPTY, vec![DYN_TYPE], |mut arguments| {
        let value = arguments.pop().filter(|value| value.downcast_ref::<CelNull>().is_none());
        Ok(value.unwrap_or_else(|| CowVal::owned(CelMap::from(HashMap::new()))))
    })?;
    Ok(env)
}

/// The same value, or an empty map in place of null.
pub fn null_as_empty(operand: IdedExpr) -> IdedExpr {
    let id = operand.id;
    let call = CallExpr { func_name: NULL_AS_EMPTY.into(), target: None, args: vec![operand] };
    IdedExpr { id, expr: Expr::Call(call) }
}

pub fn has_function(env: &Arc<Env>, name: &str) -> bool {
    // The crate tells only by refusing a second function of the name.
    Context::with_env(env.clone()).add_function(name, || true).is_err()
}

pub fn set_clock(context: &mut Context, millis: u64) -> Result<(), String> {
    let now = millis.try_into().ok().and_then(DateTime::from_timestamp_millis);
    let now = now.ok_or("the host's clock is out of range")?.fixed_offset();
    context.add_variable_from_value(NOW, Value::Timestamp(now));
    context.add_function(NOW, move || now).map_err(|error| error.to_string())
}

fn quantity(text: &CelString<'_>) -> Result<CelDouble, ExecutionError> {
    amount(text.inner()).map(CelDouble::from).ok_or_else(|| {
        let why = format!("{:?} is not a quantity, such as 8, 500m or 1.5Gi", text.inner());
        ExecutionError::function_error("quantity", why)
    })
}

/// A Kubernetes quantity, as the nearest double.
fn amount(text: &str) -> Option<f64> {
    let end = text.find(char::is_alphabetic).unwrap_or(text.len());
    let (number, suffix) = text.split_at(end);
    let binary = (1..).zip(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).find(|(_, it)| *it == suffix);
    let mut decimal = (-3..).zip(["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]);
    let amount: f64 = match (binary, decimal.find(|(_, it)| *it == suffix)) {
        (Some((power, _)), _) => number.parse::<f64>().ok()? * 1024_f64.powi(power),
        // Left to the parser, which rounds once, so that `quantity('300m') == 0.3`.
        (_, Some((power, _))) => format!("{number}e{}", power * 3).parse().ok()?,
        (None, None) => text.parse().ok()?,
    };
    amount.is_finite().then_some(amount)
}
