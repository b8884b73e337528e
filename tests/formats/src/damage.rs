//! The ways in which a sound document goes wrong, or only looks different.

use std::mem::discriminant;

use serde_json::Value;

use crate::Dice;

/// A JSON pointer to each part of a value, itself first.
pub fn pointers(value: &Value) -> Vec<String> {
    fn walk(value: &Value, here: &str, all: &mut Vec<String>) {
        all.push(here.into());
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            walk(item, &format!("{here}/{index}"), all);
        }
        for (key, field) in value.as_object().into_iter().flatten() {
            walk(field, &format!("{here}/{}", key.replace('~', "~0").replace('/', "~1")), all);
        }
    }
    let mut all = Vec::new();
    walk(value, "", &mut all);
    all
}

impl Dice<'_> {
    /// Makes one or two edits, as a person or a program might: what is left is still JSON.
    pub fn damage(&mut self, document: &mut Value) {
        for _ in 0..=self.below(2) {
            let elsewhere = self.part(document).clone();
            match (self.part(document), self.below(6)) {
                (Value::Object(fields), edit @ 0..5) if !fields.is_empty() => {
                    let key = fields.keys().nth(self.below(fields.len())).unwrap().clone();
                    let field = if edit < 4 { fields.remove(&key) } else { Some(elsewhere) };
                    fields.extend(field.filter(|_| edit > 1).map(|it| (key + &self.word(), it)));
                }
                (Value::Array(items), edit @ 0..5) if !items.is_empty() => {
                    let index = self.below(items.len());
                    if edit < 3 {
                        items.remove(index);
                    } else {
                        items.push(items[index].clone());
                    }
                }
                (Value::Bool(truth), 0..4) => *truth ^= true,
                (Value::String(text), 0) => text.push_str(&self.word()),
                (Value::String(text), 1 | 2) => *text = self.text(),
                (number @ Value::Number(_), 0..3) => *number = self.number().into(),
                (part, 3) => *part = elsewhere,
                (part, _) => *part = self.value(),
            }
        }
    }

    /// Gives one part another type.
    pub fn retype(&mut self, document: &mut Value) {
        let (part, other) = (self.part(document), self.value());
        let is_same = discriminant(part) == discriminant(&other);
        *part = if !is_same {
            other
        } else if part.is_null() {
            true.into()
        } else {
            Value::Null
        };
    }

    /// Makes one or two edits that know nothing of the syntax.
    pub fn mangle(&mut self, bytes: &mut Vec<u8>) {
        for _ in 0..=self.below(2) {
            let start = self.below(bytes.len() + 1);
            let end = (start + self.below(24)).min(bytes.len());
            match self.below(5) {
                0 => bytes.truncate(start),
                1 => drop(bytes.drain(start..end)),
                2 => drop(bytes.splice(start..start, bytes[start..end].to_vec())),
                3 => drop(bytes.splice(start..start, self.word().into_bytes())),
                _ => bytes.get_mut(start).into_iter().for_each(|byte| *byte = self.byte()),
            }
        }
    }

    /// The text of a document after either kind of edit.
    pub fn spoil(&mut self, document: &Value) -> String {
        if self.one_in(4) {
            return self.mangled(&document.to_string());
        }
        let mut damaged = document.clone();
        self.damage(&mut damaged);
        damaged.to_string()
    }

    /// Some text after it was [mangled](Self::mangle).
    pub fn mangled(&mut self, text: &str) -> String {
        let mut bytes = text.into();
        self.mangle(&mut bytes);
        String::from_utf8_lossy(&bytes).into()
    }

    /// Reorders a list of objects, and adds a field to each, as a later release of a backend may.
    pub fn reword(&mut self, list: &mut Value) {
        let items = list.as_array_mut().unwrap();
        self.shuffle(items);
        for item in items {
            item["added_later"] = self.value();
        }
    }

    fn part<'v>(&mut self, document: &'v mut Value) -> &'v mut Value {
        let all = pointers(document);
        document.pointer_mut(&all[self.below(all.len())]).unwrap()
    }
}
