//! Finds what an expression reads, and refuses the names that nothing defines.
//!
//! The crate's own list of variables mixes in those that macros such as `all` bind.

use std::{fmt, mem, sync::Arc};

use cel::{
    Env, IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, SourceInfo, operators},
};

use crate::{NOW, library};

/// One place where a variable is read.
pub struct Use {
    pub variable: String,
    /// The fields that are selected from it there, outermost first.
    pub path: Vec<String>,
    /// Whether the first of them may be absent, as in `has(a.b)` and `a.?b`.
    pub is_guarded: bool,
    pub place: Place,
}

/// A line and a column, from 1.
#[derive(Clone, Copy)]
pub struct Place(usize, usize);

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.0, self.1)
    }
}

/// Also makes `has(a.b)` false where `a` is null, as it is in cel-go.
pub fn resolve(
    tree: &mut IdedExpr,
    places: &SourceInfo,
    env: &Arc<Env>,
    variables: &[&str],
) -> Result<Vec<Use>, String> {
    let mut names = Names { places, env, variables, bound: Vec::new(), uses: Vec::new() };
    names.visit(tree)?;
    Ok(names.uses)
}

pub fn unknown(noun: &str, name: &str, place: Place, known: &[&str]) -> String {
    let likeness = |it: &str| strsim::jaro(&name.to_lowercase(), &it.to_lowercase());
    let closest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let hint = match closest {
        None => String::new(),
        Some(closest) if likeness(closest) > 0.85 => format!("; did you mean `{closest}`?"),
        Some(_) => format!("; the {noun}s are `{}`", known.join("`, `")),
    };
    format!("unknown {noun} `{name:.64}` at {place}{hint}")
}

struct Names<'a> {
    places: &'a SourceInfo,
    env: &'a Arc<Env>,
    variables: &'a [&'a str],
    bound: Vec<String>,
    uses: Vec<Use>,
}

impl Names<'_> {
    fn visit(&mut self, tree: &mut IdedExpr) -> Result<(), String> {
        self.visit_below(tree, Vec::new(), false)
    }

    /// Visits a part of the expression from which the fields of `path` are then selected.
    fn visit_below(
        &mut self,
        tree: &mut IdedExpr,
        mut path: Vec<String>,
        is_guarded: bool,
    ) -> Result<(), String> {
        let (outer_scope, id) = (self.bound.len(), tree.id);
        let children: Vec<&mut IdedExpr> = match &mut tree.expr {
            Expr::Ident(name) => {
                let (variable, place) = (name.clone(), self.place(id));
                return self.identifier(Use { variable, path, is_guarded, place });
            }
            Expr::Select(select) => {
                path.insert(0, select.field.clone());
                self.visit_below(&mut select.operand, path, select.test)?;
                if select.test {
                    *select.operand = library::null_as_empty(mem::take(&mut select.operand));
                }
                return Ok(());
            }
            Expr::Call(call) => {
                if let Some((field, may_be_absent)) = selected_field(call) {
                    path.insert(0, field.into());
                    return self.visit_below(&mut call.args[0], path, may_be_absent);
                }
                let is_qualified = self.function(id, call)?;
                let target = call.target.as_deref_mut().filter(|_| !is_qualified);
                target.into_iter().chain(&mut call.args).collect()
            }
            Expr::Struct(literal) => {
                return Err(unknown("type", &literal.type_name, self.place(id), &[]));
            }
            Expr::Unspecified | Expr::Literal(_) => Vec::new(),
            Expr::List(list) => list.elements.iter_mut().collect(),
            Expr::Map(map) => (map.entries.iter_mut())
                .flat_map(|entry| match &mut entry.expr {
                    EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                    EntryExpr::StructField(field) => vec![&mut field.value],
                })
                .collect(),
            Expr::Comprehension(each) => {
                self.visit(&mut each.iter_range)?;
                self.visit(&mut each.accu_init)?;
                self.bound.extend([each.iter_var.clone(), each.accu_var.clone()]);
                self.bound.extend(each.iter_var2.clone());
                vec![&mut each.loop_cond, &mut each.loop_step, &mut each.result]
            }
        };
        children.into_iter().try_for_each(|child| self.visit(child))?;
        self.bound.truncate(outer_scope);
        Ok(())
    }

    fn identifier(&mut self, found: Use) -> Result<(), String> {
        let name = found.variable.as_str();
        if self.bound.contains(&found.variable) {
            Ok(())
        } else if self.variables.contains(&name) {
            self.uses.push(found);
            Ok(())
        } else if self.env.types().find_type(name).is_some() {
            Ok(())
        } else {
            Err(unknown("variable", name, found.place, self.variables))
        }
    }

    /// Says whether what is before the dot is part of the name, as in `optional.of(x)`.
    fn function(&mut self, id: u64, call: &CallExpr) -> Result<bool, String> {
        let (name, target) = (call.func_name.as_str(), call.target.as_deref());
        if let Some(Expr::Ident(prefix)) = target.map(|target| &target.expr)
            && library::has_function(self.env, &format!("{prefix}.{name}"))
        {
            return Ok(true);
        }
        let is_operator = name.contains(|c: char| !c.is_alphanumeric() && !"_.".contains(c));
        if name == NOW && target.is_none() && call.args.is_empty() {
            let (variable, place) = (NOW.into(), self.place(id));
            self.uses.push(Use { variable, path: Vec::new(), is_guarded: false, place });
        } else if !is_operator && !library::has_function(self.env, name) {
            return Err(unknown("function", name, self.place(id), &[]));
        }
        Ok(false)
    }

    fn place(&self, id: u64) -> Place {
        let offset = self.places.offset_for(id).map_or(0, |(start, _)| start as usize);
        let before = self.places.source.char_indices().take_while(|(at, _)| *at < offset);
        before.fold(Place(1, 1), |Place(line, column), (_, c)| match c {
            '\n' => Place(line + 1, 1),
            _ => Place(line, column + 1),
        })
    }
}

/// The field of `a['b']`, `a[?'b']` or `a.?b`, and whether it may be absent.
fn selected_field(call: &CallExpr) -> Option<(&str, bool)> {
    let [_, IdedExpr { expr: Expr::Literal(LiteralValue::String(field)), .. }] = &call.args[..]
    else {
        return None;
    };
    match call.func_name.as_str() {
        operators::INDEX => Some((field.inner(), false)),
        operators::OPT_INDEX | operators::OPT_SELECT => Some((field.inner(), true)),
        _ => None,
    }
}
