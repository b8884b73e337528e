//! A CEL expression, parsed and checked once, when the settings are read.

use std::collections::BTreeSet;
use std::sync::Arc;

use cel::common::ast::{EntryExpr, Expr};
use cel::{Context, Env, IdedExpr, ParseError, ParseErrors, Value, extensions};
use haulout_sdk::{Error, Request, Result, bail, ensure, text};
use serde::Deserialize;

use crate::variable::Variable;

const MOST_BYTES: usize = 8192;
/// The parser and the interpreter recurse, and a sandbox has a small stack.
const MOST_NESTING: u16 = 32;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Expression {
    source: String,
    tree: IdedExpr,
    variables: BTreeSet<Variable>,
    env: Arc<Env>,
}

impl TryFrom<String> for Expression {
    type Error = Error;

    fn try_from(source: String) -> Result<Self> {
        ensure!(
            source.len() <= MOST_BYTES,
            "longer than {MOST_BYTES} bytes: split it into two checks"
        );
        let mut env = Env::stdlib().with_optional_support(true);
        env.add_extension(extensions::strings)?;
        let parser = env.parser().max_recursion_depth(MOST_NESTING);
        let tree = parser.parse(&source).map_err(|errors| syntax_error(&errors))?;

        let mut names = Names { env: &env, bound: Vec::new(), variables: BTreeSet::new() };
        names.visit(&tree)?;
        let variables = names.variables;
        Ok(Self { source, tree, variables, env: Arc::new(env) })
    }
}

impl Expression {
    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn uses(&self, variable: Variable) -> bool {
        self.variables.contains(&variable)
    }

    pub fn evaluate(&self, request: &Request) -> Result<bool> {
        let mut context = Context::with_env(Arc::clone(&self.env));
        for variable in &self.variables {
            context.add_variable_from_value(variable.name(), variable.value(request)?);
        }
        match context.resolve(&self.tree) {
            Ok(Value::Bool(passes)) => Ok(passes),
            Ok(other) => {
                bail!("the expression must be true or false, but its type is {}", other.type_of())
            }
            Err(error @ cel::ExecutionError::NoSuchKey(_)) => {
                bail!("the expression failed: {error}; test for it first with `has()` or `in`")
            }
            // The error may quote a whole object.
            Err(error) => bail!("the expression failed: {}", text::clip(&error.to_string())),
        }
    }
}

fn syntax_error(errors: &ParseErrors) -> Error {
    // Later errors are mostly consequences of the first.
    Error::msg(match errors.errors.first() {
        None => "not valid CEL".into(),
        Some(error) if error.msg.contains("Recursion limit") => {
            format!("nested more than {MOST_NESTING} deep: split it into two checks")
        }
        Some(ParseError { pos: (line, column), msg, .. }) => {
            format!("not valid CEL at {line}:{column}: {}", text::clip(msg))
        }
    })
}

/// Finds the variables that an expression uses. The crate's own list mixes in those that macros
/// such as `all` bind.
struct Names<'a> {
    env: &'a Env,
    bound: Vec<&'a str>,
    variables: BTreeSet<Variable>,
}

impl<'a> Names<'a> {
    fn visit(&mut self, tree: &'a IdedExpr) -> Result<()> {
        let outer_scope = self.bound.len();
        let children: Vec<&IdedExpr> = match &tree.expr {
            Expr::Ident(name) => return self.identifier(name),
            Expr::Struct(literal) => bail!("unknown type `{}`", literal.type_name),
            Expr::Unspecified | Expr::Literal(_) => Vec::new(),
            Expr::Select(select) => vec![&select.operand],
            Expr::List(list) => list.elements.iter().collect(),
            Expr::Call(call) => {
                let target = call.target.as_deref().filter(|target| !is_namespace(target));
                target.into_iter().chain(&call.args).collect()
            }
            Expr::Map(map) => (map.entries.iter())
                .flat_map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                    EntryExpr::StructField(field) => vec![&field.value],
                })
                .collect(),
            Expr::Comprehension(each) => {
                self.visit(&each.iter_range)?;
                self.visit(&each.accu_init)?;
                self.bound.extend([each.iter_var.as_str(), &each.accu_var]);
                self.bound.extend(each.iter_var2.as_deref());
                vec![&each.loop_cond, &each.loop_step, &each.result]
            }
        };
        children.into_iter().try_for_each(|child| self.visit(child))?;
        self.bound.truncate(outer_scope);
        Ok(())
    }

    fn identifier(&mut self, name: &str) -> Result<()> {
        if !self.bound.contains(&name) && self.env.types().find_type(name).is_none() {
            self.variables.insert(name.parse()?);
        }
        Ok(())
    }
}

/// Whether this is the first half of a function's name, as in `optional.of(x)`.
fn is_namespace(target: &IdedExpr) -> bool {
    matches!(&target.expr, Expr::Ident(name) if name == "optional" || name == "strings")
}
