//! Builds a condition from tokens, and checks it against the schema.

use std::cmp::Ordering;

use super::tokens::Token;
use super::{Comparison, Condition, Filter, Literal, Operand, compare, rounded};
use crate::{DType, FieldType, Schema};

/// Bounds the recursion.
const MAX_DEPTH: usize = 100;

type Parsed<T> = Result<T, String>;

pub(super) fn parse(tokens: &[(Token, &str)], schema: &Schema) -> Parsed<Filter> {
    let name = |(token, _): &(Token, &str)| if let Token::Name(name) = token { Some(name.clone()) } else { None };
    let mut fields: Vec<String> = tokens.iter().filter_map(name).collect();
    fields.sort();
    fields.dedup();
    let mut parser = Parser { tokens, schema, fields: &fields };
    let condition = parser.any(0)?;
    match parser.tokens {
        [] if fields.is_empty() => Err("it names no field; put an unusual name in backquotes".into()),
        [] => Ok(Filter { fields, condition }),
        _ => Err(parser.expected("and, or, or the end")),
    }
}

struct Parser<'a> {
    tokens: &'a [(Token, &'a str)],
    schema: &'a Schema,
    fields: &'a [String],
}

impl Parser<'_> {
    fn eat(&mut self, sign: &'static str) -> bool {
        let found = self.tokens.first().is_some_and(|(token, _)| *token == Token::Sign(sign));
        self.tokens = &self.tokens[found.into()..];
        found
    }

    fn expected(&self, what: &str) -> String {
        match self.tokens.first() {
            Some((_, text)) => format!("{text:?} stands where {what} should"),
            None => format!("it ends too soon, where {what} should follow"),
        }
    }

    fn any(&mut self, depth: usize) -> Parsed<Condition> {
        let mut alternatives = Vec::new();
        while alternatives.is_empty() || self.eat("or") {
            let mut operands = vec![self.unary(depth)?];
            while self.eat("and") {
                operands.push(self.unary(depth)?);
            }
            alternatives.push(Condition::All(operands));
        }
        Ok(Condition::Any(alternatives))
    }

    fn unary(&mut self, depth: usize) -> Parsed<Condition> {
        if depth > MAX_DEPTH {
            Err(format!("it is nested more than {MAX_DEPTH} deep"))
        } else if self.eat("not") {
            Ok(Condition::Not(Box::new(self.unary(depth + 1)?)))
        } else if self.eat("(") {
            let inner = self.any(depth + 1)?;
            if self.eat(")") { Ok(inner) } else { Err(self.expected("a closing bracket")) }
        } else {
            self.comparison()
        }
    }

    fn comparison(&mut self) -> Parsed<Condition> {
        let mut left_tokens = self.tokens;
        let left = self.operand()?;
        let negated = self.eat("not");
        if self.eat("in") {
            let condition = self.list(left)?;
            return Ok(if negated { Condition::Not(Box::new(condition)) } else { condition });
        } else if negated {
            return Err(self.expected("in"));
        }
        // `a < b < c` is `a < b and b < c`.
        let mut links = Vec::new();
        while let [(Token::Comparison(comparison), _), rest @ ..] = self.tokens {
            let left = Parser { tokens: left_tokens, ..*self }.operand()?;
            self.tokens = rest;
            left_tokens = rest;
            let right = self.operand()?;
            let is_equality = comparison.0[0] == comparison.0[2];
            let left = self.class_number(left, &right, is_equality)?;
            let right = self.class_number(right, &left, is_equality)?;
            let left = matched(&left, &right)?.unwrap_or(left);
            let right = matched(&right, &left)?.unwrap_or(right);
            links.push(Condition::Compare(left, *comparison, right));
        }
        match left {
            _ if !links.is_empty() => Ok(Condition::All(links)),
            Operand::Field(_, Some(DType::Bool)) => {
                Ok(Condition::Compare(left, Comparison([false, true, false, false]), Operand::Literal(Literal::Int(1))))
            }
            _ => Err(self.expected("a comparison such as == or in")),
        }
    }

    fn list(&mut self, left: Operand) -> Parsed<Condition> {
        let closing = if self.eat("(") {
            ")"
        } else if self.eat("[") {
            "]"
        } else {
            return Err(self.expected("a list in brackets"));
        };
        let mut list = Vec::new();
        while !self.eat(closing) {
            let item = self.operand()?;
            let item = self.class_number(item, &left, true)?;
            match matched(&item, &left)?.unwrap_or(item) {
                Operand::Literal(literal) => list.push(literal),
                Operand::Field(..) => return Err("a list holds numbers, or text in quotes".into()),
            }
            if !self.eat(",") && self.tokens.first().is_none_or(|(token, _)| *token != Token::Sign(closing)) {
                return Err(self.expected("a comma or a closing bracket"));
            }
        }
        list.sort_by(|a, b| compare(a.term(), b.term()).unwrap_or(Ordering::Equal));
        Ok(Condition::In(left, list))
    }

    /// If `operand` is text and `other` a label with class names, the number of that class.
    fn class_number(&self, operand: Operand, other: &Operand, is_equality: bool) -> Parsed<Operand> {
        let (Operand::Literal(Literal::Text(class)), Operand::Field(own_position, Some(_))) = (&operand, other) else {
            return Ok(operand);
        };
        let name = &self.fields[*own_position];
        match self.schema.position(name).map(|position| &self.schema.fields()[position]) {
            Some(field) if !field.classes().is_empty() && is_equality => {
                Ok(Operand::Literal(Literal::Int(field.class_number(class)? as i128)))
            }
            Some(field) if !field.classes().is_empty() => Err("classes have no order; use ==, != or in".into()),
            _ => Ok(operand),
        }
    }

    fn operand(&mut self) -> Parsed<Operand> {
        let operand = match self.tokens.first() {
            Some((Token::Literal(literal), _)) => Operand::Literal(literal.clone()),
            Some((Token::Name(name), _)) => {
                let position = self.schema.require(name).map_err(|error| format!("{error}. Text goes in quotes"))?;
                let own_position = self.fields.binary_search(name).expect("every name was collected");
                match self.schema.fields()[position].kind() {
                    FieldType::Number(dtype) => Operand::Field(own_position, Some(*dtype)),
                    FieldType::String => Operand::Field(own_position, None),
                    kind => return Err(format!("{name:?} holds {kind}, and only numbers and strings can be compared")),
                }
            }
            _ => return Err(self.expected("a field or a value")),
        };
        self.tokens = &self.tokens[1..];
        Ok(operand)
    }
}

/// Checks that two operands can be compared. If `operand` is a float to be rounded as `other` is, returns that.
fn matched(operand: &Operand, other: &Operand) -> Parsed<Option<Operand>> {
    let is_text = |operand: &Operand| matches!(operand, Operand::Field(_, None) | Operand::Literal(Literal::Text(_)));
    match (operand, other) {
        _ if is_text(operand) != is_text(other) => {
            Err("it compares a number with text; text goes in quotes, numbers do not, and an unusual name goes in backquotes".into())
        }
        (Operand::Literal(Literal::Float(value)), Operand::Field(_, dtype)) => {
            Ok(Some(Operand::Literal(Literal::Float(rounded(*value, *dtype)))))
        }
        _ => Ok(None),
    }
}
