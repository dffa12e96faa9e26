//! Parameter values, and the `${{ … }}` placeholders in them.

use std::fmt;
use std::rc::Rc;

use crate::text::{quoted, suggestion};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Placeholder {
    PullRequest,
    Commit,
    Head,
    Target,
    Event,
    DispatchId,
    Matrix(String),
    /// The id of the run that builds the named component.
    RunId(String),
}

const SIMPLE: [(&str, Placeholder); 6] = [
    ("pr", Placeholder::PullRequest),
    ("commit", Placeholder::Commit),
    ("head", Placeholder::Head),
    ("target", Placeholder::Target),
    ("event", Placeholder::Event),
    ("dispatch-id", Placeholder::DispatchId),
];

const SELECTED: &str = "selected";

impl Placeholder {
    fn parse(name: &str) -> Result<Self, String> {
        if let Some((_, simple)) = SIMPLE.iter().find(|(known, _)| *known == name) {
            return Ok(simple.clone());
        }
        if let Some(key) = name.strip_prefix("matrix.") {
            return Ok(Self::Matrix(key.to_owned()));
        }
        if let Some(component) =
            name.strip_prefix("needs.").and_then(|rest| rest.strip_suffix(".run-id"))
        {
            return Ok(Self::RunId(component.to_owned()));
        }
        let others = [SELECTED, "matrix.KEY", "needs.NAME.run-id"];
        let known = SIMPLE.iter().map(|(known, _)| *known).chain(others);
        Err(format!("unknown placeholder {}; {}", quoted(name), suggestion(name, known)))
    }
}

impl fmt::Display for Placeholder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Matrix(key) => write!(out, "${{{{ matrix.{key} }}}}"),
            Self::RunId(name) => write!(out, "${{{{ needs.{name}.run-id }}}}"),
            simple => {
                let name =
                    SIMPLE.iter().find(|(_, known)| known == simple).map_or("", |(name, _)| name);
                write!(out, "${{{{ {name} }}}}")
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Text(Rc<str>),
    Placeholder(Placeholder),
    /// `${{ selected }}`. The planner turns it into text, which makes it part of the run's identity.
    Selected,
}

/// What surrounds the placeholders, which decides how their values are escaped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syntax {
    #[default]
    Plain,
    Json,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Template {
    /// Shared, since each row of a matrix has most values in common with the others.
    parts: Rc<[Part]>,
    syntax: Syntax,
}

impl Template {
    pub fn parse(mut text: &str, syntax: Syntax) -> Result<Self, String> {
        let mut parts = Vec::new();
        while let Some((before, rest)) = text.split_once("${{") {
            let (name, after) = rest
                .split_once("}}")
                .ok_or("a `${{` is not closed; end the placeholder with `}}`")?;
            parts.extend((!before.is_empty()).then(|| Part::Text(before.into())));
            parts.push(match name.trim() {
                SELECTED => Part::Selected,
                name => Part::Placeholder(Placeholder::parse(name)?),
            });
            text = after;
        }
        parts.extend((!text.is_empty()).then(|| Part::Text(text.into())));
        Ok(Self { parts: parts.into(), syntax })
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        self.parts.iter().filter_map(|part| match part {
            Part::Placeholder(placeholder) => Some(placeholder),
            Part::Text(_) | Part::Selected => None,
        })
    }

    /// Roughly the bytes that it takes, as it is kept or as it is written out.
    pub fn weight(&self) -> usize {
        let text = |part: &Part| match part {
            Part::Text(text) => text.len(),
            Part::Placeholder(Placeholder::Matrix(name) | Placeholder::RunId(name)) => name.len(),
            Part::Placeholder(_) | Part::Selected => 0,
        };
        self.parts.iter().map(|part| 64 + text(part)).sum::<usize>().max(64)
    }

    /// How often it holds `${{ selected }}`.
    pub fn selections(&self) -> usize {
        self.parts.iter().filter(|part| **part == Part::Selected).count()
    }

    /// Replaces each `${{ selected }}`.
    pub fn fill_selection(&mut self, names: &str) {
        if self.selections() > 0 {
            let text = Part::Text(self.escaped(names.to_owned()).into());
            let unfilled =
                Rc::make_mut(&mut self.parts).iter_mut().filter(|part| **part == Part::Selected);
            unfilled.for_each(|part| *part = text.clone());
        }
    }

    /// With each `matrix.KEY` replaced by the row's value, which is empty in a row without that key.
    pub fn for_row<'a>(&self, value_of: impl Fn(&str) -> Option<&'a Template>) -> Self {
        if !self.placeholders().any(|it| matches!(it, Placeholder::Matrix(_))) {
            return self.clone();
        }
        let mut parts = Vec::new();
        for part in self.parts.iter() {
            let Part::Placeholder(Placeholder::Matrix(key)) = part else {
                parts.push(part.clone());
                continue;
            };
            parts.extend(value_of(key).into_iter().flat_map(|value| value.parts.iter()).map(
                |inner| match inner {
                    Part::Text(text) => Part::Text(self.escaped(text.to_string()).into()),
                    placeholder => placeholder.clone(),
                },
            ));
        }
        Self { parts: parts.into(), syntax: self.syntax }
    }

    /// The text to send. A placeholder without a value stays as it is.
    pub fn render(&self, value_of: impl Fn(&Placeholder) -> Option<String>) -> String {
        let render = |part: &Part| match part {
            Part::Text(text) => text.to_string(),
            Part::Selected => format!("${{{{ {SELECTED} }}}}"),
            Part::Placeholder(placeholder) => value_of(placeholder)
                .map_or_else(|| placeholder.to_string(), |value| self.escaped(value)),
        };
        self.parts.iter().map(render).collect()
    }

    fn escaped(&self, text: String) -> String {
        match self.syntax {
            Syntax::Plain => text,
            Syntax::Json => {
                let json = serde_json::Value::String(text).to_string();
                json[1..json.len() - 1].to_owned()
            }
        }
    }
}

impl fmt::Display for Template {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.render(|_| None))
    }
}
