//! The options that decide the rules' conditions.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::git::{Git, short_branch};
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
        let guessed = || likely_branch().or_else(|| Git::discover()?.default_branch());
        let branch = self
            .branch
            .clone()
            .or_else(|| matters.then(guessed).flatten())
            .unwrap_or_else(|| "main".to_owned());
        Occasion {
            event: self.event,
            branch: short_branch(&branch).to_owned(),
            labels: self.label.clone(),
        }
    }
}
