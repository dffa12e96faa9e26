//! Figures, their targets, and the Markdown tables that show them.

use std::fmt;
use std::path::PathBuf;

pub struct Figure {
    value: f64,
    decimals: usize,
    unit: &'static str,
    target: Option<f64>,
}

impl Figure {
    pub fn count(value: usize, unit: &'static str) -> Self {
        Self::rounded(value as f64, 0, unit)
    }

    pub fn rounded(value: f64, decimals: usize, unit: &'static str) -> Self {
        Self { value, decimals, unit, target: None }
    }

    pub fn seconds(value: f64, unit: &'static str) -> Self {
        let decimals = match value {
            ..0.1 => 3,
            ..1.0 => 2,
            _ => 1,
        };
        Self::rounded(value, decimals, unit)
    }

    pub fn at_most(self, target: impl Into<Option<f64>>) -> Self {
        Self { target: target.into(), ..self }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.*} {}", self.decimals, self.value, self.unit)
    }
}

/// What one case measured with one binary.
#[derive(Default)]
pub struct Column {
    /// The work, and its figures.
    rows: Vec<(String, String)>,
    pub problems: Vec<String>,
}

impl Column {
    pub fn row(&mut self, work: &str, figures: impl IntoIterator<Item = Figure>) {
        let mut shown = Vec::new();
        for figure in figures {
            if let Some(target) = figure.target.filter(|&target| figure.value > target) {
                self.problems.push(format!("MISSED: {work}: {figure}, and the target is {target}"));
            }
            shown.push(figure.to_string());
        }
        self.rows.push((work.into(), shown.join(", ")));
    }
}

/// It is printed case by case, as the figures come.
pub struct Table {
    width: usize,
}

impl Table {
    pub fn begin(title: &str, binaries: &[PathBuf]) -> Self {
        let headings = match binaries {
            [_] => vec!["Measured".to_owned()],
            _ => Vec::from_iter(binaries.iter().map(|path| path.display().to_string())),
        };
        println!("\n## {title}\n\n| Work | {} |", headings.join(" | "));
        println!("|---|{}", "---|".repeat(headings.len()));
        Self { width: headings.len() }
    }

    /// A column is short if its case failed. A counted case has only the first.
    pub fn print(&self, columns: &[Column]) {
        let Some(longest) = columns.iter().max_by_key(|column| column.rows.len()) else { return };
        for (index, (work, _)) in longest.rows.iter().enumerate() {
            let cell = |at: usize| Some(columns.get(at)?.rows.get(index)?.1.as_str());
            let cells = Vec::from_iter((0..self.width).map(|at| cell(at).unwrap_or_default()));
            println!("| {work} | {} |", cells.join(" | "));
        }
    }
}
