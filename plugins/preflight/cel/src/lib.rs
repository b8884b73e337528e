//! Holds a node while a CEL expression is false.

#[cfg(test)]
mod tests;
mod variable;

use std::time::Duration;

use haulout_cel::{Expression, NOW};
use haulout_sdk::{Answer, Plugin, Preflight, Request, Result, text};
use schemars::JsonSchema;
use serde::Deserialize;

/// Nothing tells the host that time has passed.
const CLOCK_RETRY: Duration = Duration::from_secs(10);

#[derive(Deserialize, JsonSchema)]
struct Cel {
    /// True if the node may go. It can use `node`, `pods`, `workflow`, `reason` and `now`.
    #[serde(deserialize_with = "variable::parse")]
    #[schemars(with = "String")]
    expression: Expression,
    /// What to tell the person who waits while the expression is false.
    message: Option<String>,
}

haulout_sdk::export_preflight!(Cel);

impl Plugin for Cel {}

impl Preflight for Cel {
    fn check(&self, request: &Request) -> Result<Answer> {
        if variable::evaluate(&self.expression, request)? {
            return Ok(Answer::pass());
        }
        let default = || format!("`{}` is false", text::clip(self.expression.source()));
        let message = self.message.clone().unwrap_or_else(default);
        Ok(if self.expression.mentions(NOW) {
            Answer::wait_for(CLOCK_RETRY, message)
        } else {
            Answer::fail(message)
        })
    }
}
