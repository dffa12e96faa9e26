//! The options that decide the rules' conditions.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::git::{self, Git, short_branch};
use crate::rules::{Event, Occasion, Rules};

#[derive(clap::Args)]
pub struct OccasionOptions {
    /// The event to plan for
    #[arg(long, value_name = "NAME", default_value = "pull_request")]
    #[arg(value_parser = PossibleValuesParser::new(Event::NAMES.map(|(name, _)| name)).map(|name| Event::named(&name).unwrap_or_default()))]
    pub event: Event,
    /// The target or pushed branch [default: the default branch]
    #[arg(long, value_name = "NAME")]
    pub branch: Option<String>,
    /// A label on the pull request; may be repeated
    #[arg(long, value_name = "NAME")]
    label: Vec<String>,
}

impl OccasionOptions {
    /// `likely_branch` is asked only if the rules care.
    pub fn occasion(
        &self,
        rules: &Rules,
        likely_branch: impl FnOnce() -> Option<String>,
    ) -> Occasion {
        let matters = rules.components.iter().any(|component| component.when.reads_branch());
        let guessed = || likely_branch().or_else(|| git::default_branch(&Git::discover()?));
        let branch = self
            .branch
            .as_deref()
            .map(|typed| short_branch(typed).to_owned())
            .or_else(|| matters.then(guessed).flatten())
            .unwrap_or_else(|| "main".to_owned());
        Occasion { event: self.event, branch, labels: self.label.clone() }
    }
}
