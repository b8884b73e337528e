//! One condition of a rule set.

use std::cell::OnceCell;
use std::rc::Rc;

use haulout_cel::Expression;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::view::{EVENT, EVENT_FIELDS, NODE, NODE_FIELDS, View, record_suffices};

#[derive(Clone, Deserialize, JsonSchema)]
pub struct Rule {
    /// Whether the expression is about `event` or about `node`.
    kind: Kind,
    /// A condition in CEL.
    expression: String,
    /// Not parsed with the rest, so that a set that is turned off may hold anything. Clones share it.
    #[serde(skip)]
    parsed: Rc<OnceCell<Result<Expression, String>>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
pub enum Kind {
    HealthEvent,
    Node,
}

impl Rule {
    pub fn new(kind: Kind, expression: impl Into<String>) -> Self {
        Self { kind, expression: expression.into(), parsed: Rc::default() }
    }

    pub fn expression(&self) -> Result<&Expression, &String> {
        let parse = || {
            let (variable, fields) = match self.kind {
                Kind::HealthEvent => (EVENT, EVENT_FIELDS.as_slice()),
                Kind::Node => (NODE, NODE_FIELDS.as_slice()),
            };
            let expression = Expression::parse(&self.expression, &[variable])?;
            expression.require_fields(variable, fields).map(|()| expression)
        };
        self.parsed.get_or_init(parse).as_ref()
    }

    pub fn needs_api(&self) -> bool {
        self.kind == Kind::Node && self.expression().is_ok_and(|it| !record_suffices(it))
    }

    pub fn holds(&self, view: &View) -> Result<bool, String> {
        let variable = match self.kind {
            Kind::HealthEvent => (EVENT, view.event()),
            Kind::Node if self.needs_api() => (NODE, view.whole_node()?),
            Kind::Node => (NODE, view.node()),
        };
        self.expression()?.test(&[variable], view.now())
    }
}
