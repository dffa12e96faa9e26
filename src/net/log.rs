//! The job's log, and the secrets that must stay out of it and out of GitHub.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::host::Host;
use crate::text::printable;

/// Anything shorter would blank out ordinary words.
const SHORTEST_SECRET: usize = 6;

/// Who reads the log. A runner also obeys it.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Runner,
    Person,
}

pub struct Log {
    host: Rc<dyn Host>,
    audience: Audience,
    secrets: RefCell<Vec<String>>,
    warned: RefCell<Vec<String>>,
}

impl Log {
    pub fn new(host: Rc<dyn Host>, audience: Audience) -> Self {
        Self { host, audience, secrets: RefCell::default(), warned: RefCell::default() }
    }

    pub fn mask(&self, secret: &str) {
        let mut secrets = self.secrets.borrow_mut();
        let lines = secret.split(['\r', '\n']).map(str::trim);
        for line in lines.filter(|line| line.len() >= SHORTEST_SECRET && !line.starts_with("-----"))
        {
            if secrets.iter().any(|known| known == line) {
                continue;
            }
            if self.audience == Audience::Runner {
                self.host.print(&format!("::add-mask::{}", command_text(line)));
            }
            let in_a_url = url::form_urlencoded::byte_serialize(line.as_bytes()).collect();
            secrets.extend([line.to_owned(), BASE64_STANDARD.encode(line), in_a_url]);
        }
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        secrets.dedup();
    }

    pub fn redact(&self, text: &str) -> String {
        let secrets = self.secrets.borrow();
        let present = secrets.iter().filter(|secret| text.contains(secret.as_str()));
        present.fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }

    pub fn info(&self, text: &str) {
        for line in self.redact(text).lines() {
            let line = inert(line);
            let guard = if line.trim_start().starts_with("::") { "> " } else { "" };
            self.host.print(&format!("{guard}{line}"));
        }
    }

    /// Says each thing once, however often it is met.
    pub fn warning(&self, text: &str) {
        if !self.warned.borrow().iter().any(|known| known == text) {
            self.warned.borrow_mut().push(text.to_owned());
            self.annotate("warning", text);
        }
    }

    pub fn error(&self, text: &str) {
        self.annotate("error", text);
    }

    fn annotate(&self, level: &str, text: &str) {
        let text = Vec::from_iter(self.redact(text).lines().map(inert)).join("\n");
        self.host.print(&match self.audience {
            Audience::Runner => format!("::{level}::{}", command_text(&text)),
            Audience::Person => format!("{level}: {text}"),
        });
    }
}

/// The runner obeys `##[command]` anywhere in a line.
fn inert(line: &str) -> String {
    printable(line).replace("##[", "## [")
}

fn command_text(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}
