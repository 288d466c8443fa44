//! A model as one SQL query.

use std::cell::RefCell;
use std::collections::BTreeMap;

use oddsfit_data::Error as TableError;
use oddsfit_data::symbolic::{Function, Key, Node, Program, Relation, Test};
use serde::Deserialize;

use super::Export;
use super::sql_columns::{as_text, as_truth};
use crate::builders::builders;
use crate::error::Result;

/// The most arguments of one call. Engines limit them, and this round number is well within that.
const MOST_ARGUMENTS: usize = 50;

/// The engine that will run a query.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Dialect {
    /// SQLite 3.35 or later, with its mathematical functions.
    #[default]
    Sqlite,
    /// PostgreSQL.
    Postgres,
    /// DuckDB.
    Duckdb,
}

/// The options of an SQL export: the engine, the table to read, and the columns to pass through.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    /// The engine. The default is SQLite.
    pub dialect: Option<Dialect>,
    /// The table, after its schema and a point if it has one. The default is `data`.
    pub table: Option<String>,
    /// Columns to copy into the result.
    pub keep: Option<Vec<String>>,
}

builders!(Query {
    dialect: Dialect,
    table: &str => String,
    keep: Vec<String>,
});

struct SqlWriter<'a> {
    dialect: Dialect,
    program: &'a Program,
    /// The stage that computes each step so far. Stage 0 reads the table.
    stages: Vec<usize>,
    /// The values that the expression being written uses, each by its stage and its name.
    used: RefCell<Vec<(usize, String)>>,
    /// What stage 0 selects.
    inputs: RefCell<Vec<String>>,
    input_numbers: RefCell<std::collections::HashMap<String, usize>>,
    /// A text that SQL cannot hold.
    unwritable: RefCell<Option<String>>,
}

fn number(value: f64) -> String {
    match value {
        _ if value.is_nan() => "NULL".into(),
        ..0.0 => format!("({value:e})"),
        _ => format!("{:e}", value.abs()),
    }
}

impl SqlWriter<'_> {
    fn quoted(&self, text: &str, quote: &str) -> String {
        if text.contains('\0') {
            self.unwritable.replace(Some(text.escape_debug().to_string()));
        }
        format!("{quote}{}{quote}", text.replace(quote, &quote.repeat(2)))
    }

    fn text(&self, text: &str) -> String {
        // A server may be set to read a backslash as an escape. In this form, every server does.
        match self.dialect == Dialect::Postgres && text.contains('\\') {
            true => format!("E{}", self.quoted(&text.replace('\\', "\\\\"), "'")),
            false => self.quoted(text, "'"),
        }
    }

    /// The alias of the expression that `read` makes of a column. Users' names appear only in stage
    /// 0, so they cannot clash with generated ones.
    fn input(&self, column: &str, read: impl Fn(&str) -> String) -> String {
        // SQLite would take an unknown name without its table for a text.
        let (value, mut inputs) =
            (read(&format!("t.{}", self.quoted(column, "\""))), self.inputs.borrow_mut());
        let position = *self.input_numbers.borrow_mut().entry(value.clone()).or_insert_with(|| {
            inputs.push(value);
            inputs.len()
        });
        self.using(0, format!("x{position}"))
    }

    fn using(&self, stage: usize, name: String) -> String {
        self.used.borrow_mut().push((stage, name.clone()));
        name
    }

    /// The name of the result at `position`. PostgreSQL truncates long names, which could make two
    /// equal.
    fn title(&self, title: &str, position: usize) -> String {
        // PostgreSQL's limit on the bytes of an identifier.
        const LONGEST: usize = 63;
        if self.dialect != Dialect::Postgres || title.len() <= LONGEST {
            return self.quoted(title, "\"");
        }
        let ending = format!("_{position}");
        self.quoted(
            &format!("{}{ending}", &title[..title.floor_char_boundary(LONGEST - ending.len())]),
            "\"",
        )
    }

    fn test(&self, Test(left, relation, right): &Test) -> String {
        let sign = match relation {
            Relation::Less => "<",
            Relation::AtMost => "<=",
            Relation::Equal => "=",
        };
        format!("{} {sign} {}", self.node(left), self.node(right))
    }

    fn table(&self, keys: &[Key], values: &[f64]) -> String {
        let Some((key, rest)) = keys.split_first() else { return number(values[0]) };
        let (subject, levels): (_, Vec<String>) = match key {
            Key::Text(column, levels) => {
                (self.input(column, as_text), levels.iter().map(|level| self.text(level)).collect())
            }
            Key::Number(node, levels) => {
                (self.node(node), levels.iter().map(|&level| number(level)).collect())
            }
        };
        let case = |(level, values): (&String, &[f64])| {
            format!(" WHEN {level} THEN {}", self.table(rest, values))
        };
        format!(
            "CASE {subject}{} END",
            levels
                .iter()
                .zip(values.chunks(values.len() / levels.len()))
                .map(case)
                .collect::<String>()
        )
    }

    fn node(&self, node: &Node) -> String {
        match node {
            Node::Number(value) => number(*value),
            Node::Column(name) => self
                .input(name, |column| self.dialect.as_number(column, &self.program.notation(name))),
            Node::Gap(name) => self.input(name, |column| {
                let codes = Vec::from_iter(
                    self.program.notation(name).gaps.iter().map(|code| self.text(code)),
                );
                format!(
                    "CASE WHEN LOWER({}) IN ({}) THEN 1 ELSE 0 END",
                    as_text(column),
                    codes.join(", ")
                )
            }),
            Node::DateField(name, field) => {
                self.input(name, |column| self.dialect.date_field(column, *field))
            }
            Node::Truth(name) => self.input(name, as_truth),
            Node::Step(step) => self.using(self.stages[*step], format!("v{}", step + 1)),
            // No engine has a portable way to raise an error, but each quotes the text that a conversion fails on.
            Node::Abort(flag, reason) => {
                let (flag, reason) = (self.node(flag), self.text(&format!("{reason}: ")));
                let failure = match self.dialect {
                    Dialect::Sqlite => format!("JSON_EXTRACT('{{}}', {reason} || {flag})"),
                    _ => format!("CAST({reason} || CAST({flag} AS TEXT) AS INTEGER)"),
                };
                format!("CASE WHEN {flag} = 1 THEN {failure} ELSE 0 END")
            }
            Node::Call(function, inner) => {
                let name = match function {
                    Function::Abs => "ABS",
                    Function::Exp => "EXP",
                    Function::Floor => "FLOOR",
                    Function::Ln => "LN",
                    Function::Sqrt => "SQRT",
                };
                format!("{name}({})", self.node(inner))
            }
            Node::Arithmetic(left, '^', right) => {
                format!("POWER({}, {})", self.node(left), self.node(right))
            }
            Node::Arithmetic(left, sign, right) => {
                format!("({} {sign} {})", self.node(left), self.node(right))
            }
            Node::Select(_) => {
                let (mut cases, mut rest) = (String::new(), node);
                while let Node::Select(select) = rest {
                    cases +=
                        &format!(" WHEN {} THEN {}", self.test(&select.0), self.node(&select.1));
                    rest = &select.2;
                }
                format!("CASE{cases} ELSE {} END", self.node(rest))
            }
            Node::Table(keys, values) => self.table(keys, values),
            Node::Greatest(nodes) => {
                let (name, parts) = (
                    if self.dialect == Dialect::Sqlite { "MAX" } else { "GREATEST" },
                    nodes.chunks(nodes.len().div_ceil(MOST_ARGUMENTS)),
                );
                let part = |part: &[Node]| {
                    if let [only] = part {
                        self.node(only)
                    } else {
                        self.node(&Node::Greatest(part.to_vec()))
                    }
                };
                format!("{name}({})", parts.map(part).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl Export {
    /// A query that gives each row's results, with the names that `predict` gives them.
    pub fn to_sql(&self, query: &Query) -> Result<String> {
        let dialect = query.dialect.unwrap_or_default();
        let mut writer = SqlWriter {
            dialect,
            program: &self.program,
            stages: Vec::new(),
            used: Default::default(),
            inputs: Default::default(),
            input_numbers: Default::default(),
            unwritable: None.into(),
        };
        let name = |writer: &SqlWriter, name: &str| writer.quoted(name, "\"");
        // Each stage's own values, and the last stage that uses each value.
        let (mut stages, mut last_uses) = (Vec::<Vec<String>>::new(), BTreeMap::new());
        for (step, node) in self.program.steps.iter().enumerate() {
            let (value, used) = (writer.node(node), writer.used.take());
            let stage = 1 + used.iter().map(|used| used.0).max().unwrap_or(0);
            for used in used {
                let last = last_uses.entry(used).or_insert(stage);
                *last = stage.max(*last);
            }
            stages.resize(stages.len().max(stage), Vec::new());
            stages[stage - 1].push(format!("CAST({value} AS DOUBLE PRECISION) AS v{}", step + 1));
            writer.stages.push(stage);
        }
        let kept = query.keep.iter().flatten().map(|column| {
            format!("{} AS {}", writer.input(column, str::to_owned), name(&writer, column))
        });
        let numbers = self.numbers.iter().zip(1..).map(|((title, node), position)| {
            format!("{} AS {}", writer.node(node), writer.title(title, position))
        });
        let mut results = Vec::from_iter(kept.chain(numbers));
        for (title, cases) in &self.texts {
            let case = |(test, text): &(Test, String)| {
                format!(" WHEN {} THEN {}", writer.test(test), writer.text(text))
            };
            results.push(format!(
                "CASE{} END AS {}",
                String::from_iter(cases.iter().map(case)),
                name(&writer, title)
            ));
        }
        last_uses.extend(writer.used.take().into_iter().map(|used| (used, usize::MAX)));
        // A stage passes on only what a later one uses, since engines limit the columns of a query.
        for (columns, stage) in stages.iter_mut().zip(1..) {
            let passed =
                last_uses.iter().filter(|((from, _), last)| (from + 1..**last).contains(&stage));
            columns.splice(..0, passed.map(|((_, name), _)| name.clone()));
        }

        let table = query
            .table
            .as_deref()
            .unwrap_or("data")
            .split('.')
            .map(|part| name(&writer, part))
            .collect::<Vec<_>>()
            .join(".");
        if let Some(text) = writer.unwritable.take() {
            return Err(TableError::column(
                text,
                "holds a NUL character, which SQL cannot; correct it in the data, and refit",
            )
            .into());
        }
        let mut inputs: Vec<String> = writer
            .inputs
            .take()
            .iter()
            .zip(1..)
            .map(|(value, position)| format!("{value} AS x{position}"))
            .collect();
        inputs.extend(inputs.is_empty().then(|| "0 AS x0".into()));
        // Each engine's own limit on the columns of a result.
        let limit = match dialect {
            Dialect::Sqlite => 2000,
            Dialect::Postgres => 1664,
            Dialect::Duckdb => usize::MAX,
        };
        if stages.iter().chain([&inputs, &results]).any(|columns| columns.len() > limit) {
            let advice = "use `--dialect duckdb` or `--to onnx`, or fewer terms or classes";
            return Err(TableError::Limit {
                what: "the columns of this query".into(),
                limit,
                advice,
            }
            .into());
        }
        // Engines would otherwise paste each value into all its uses, and the copies multiply from stage to stage.
        let fence = if dialect == Dialect::Sqlite { " LIMIT -1 OFFSET 0" } else { " OFFSET 0" };
        let select = |columns: &[String], from: &str| {
            format!("SELECT\n    {}\n  FROM {from}", columns.join(",\n    "))
        };
        let mut sql = format!(
            "WITH oddsfit_0 AS (\n  {}{fence}\n)",
            select(&inputs, &format!("{table} AS t"))
        );
        for (stage, columns) in stages.iter().enumerate() {
            sql += &format!(
                ", oddsfit_{} AS (\n  {}{fence}\n)",
                stage + 1,
                select(columns, &format!("oddsfit_{stage}"))
            );
        }
        Ok(format!("{sql}\n{}\n", select(&results, &format!("oddsfit_{}", stages.len()))))
    }
}
