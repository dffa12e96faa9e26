//! Enough of CMake to learn the arguments of the commands that define and link targets.
//!
//! It follows variables, `include`, `foreach`, functions and macros, and takes every branch of an `if`.

use std::collections::{HashMap, HashSet};

use super::scopes::{Assignment, Frame, Scopes, items};
use super::syntax::Invocation;
use crate::discovery::paths::{
    absolute, common_folder, file_name, parent, resolve_expanded, within,
};
use crate::discovery::units::Location;

/// Roughly the bytes of arguments that one folder may expand. Real ones stay far below.
const BUDGET: usize = 8 << 20;
const MAX_NESTING: usize = 40;

/// A file's path and its commands, or some of them.
pub type Script<'a> = (&'a str, &'a [Invocation<'a>]);

/// A command with its arguments expanded, and the folder for which it ran.
pub struct Effect<'a, 'b> {
    pub folder: &'a str,
    pub at: Location<'a>,
    pub name: &'b str,
    pub arguments: &'b [String],
}

#[derive(Clone)]
struct Function<'a> {
    parameters: Vec<String>,
    body: Script<'a>,
    is_macro: bool,
}

pub struct Interpreter<'a, Observer> {
    scripts: &'a HashMap<&'a str, Vec<Invocation<'a>>>,
    /// The scripts by file name, for `include(Module)`.
    modules: HashMap<&'a str, Vec<&'a str>>,
    observe: Observer,
    variables: Scopes,
    functions: HashMap<String, Function<'a>>,
    /// The folders whose variables are in scope, outermost first.
    folders: Vec<&'a str>,
    /// Each folder that was added, with how many were added before it.
    added: HashMap<String, usize>,
    // These last for one folder.
    included: HashSet<&'a str>,
    running: Vec<&'a str>,
    /// Where the outermost running function was called, which says more than a line inside it.
    call_site: Option<Location<'a>>,
    conditions: usize,
    nesting: usize,
    spent: usize,
}

impl<'a, Observer: FnMut(Effect<'a, '_>)> Interpreter<'a, Observer> {
    pub fn new(scripts: &'a HashMap<&'a str, Vec<Invocation<'a>>>, observe: Observer) -> Self {
        let mut modules: HashMap<&str, Vec<&str>> = HashMap::new();
        scripts.keys().for_each(|path| modules.entry(file_name(path)).or_default().push(path));
        Self {
            scripts,
            modules,
            observe,
            variables: Scopes { frames: vec![Frame::new()] },
            functions: HashMap::new(),
            folders: Vec::new(),
            added: HashMap::new(),
            included: HashSet::new(),
            running: Vec::new(),
            call_site: None,
            conditions: 0,
            nesting: 0,
            spent: 0,
        }
    }

    /// Each folder must come after the one above it and before that one's next sibling.
    /// Returns whether it was read to the end.
    pub fn run_folder(&mut self, manifest: &'a str) -> bool {
        let folder = parent(manifest);
        while self.folders.pop_if(|above| within(above, folder).is_none()).is_some() {
            self.variables.frames.pop();
        }
        self.folders.push(folder);
        self.variables.frames.push(Frame::new());
        self.variables.set("CMAKE_SOURCE_DIR", absolute(self.folders[0]));
        self.variables.set("CMAKE_CURRENT_SOURCE_DIR", absolute(folder));
        self.included.clear();
        self.conditions = 0;
        self.spent = 0;
        self.run_file(manifest);
        self.spent <= BUDGET
    }

    /// Where a folder stands among all that `add_subdirectory` has named.
    pub fn position(&self, folder: &str) -> Option<usize> {
        self.added.get(folder).copied()
    }

    fn folder(&self) -> &'a str {
        self.folders.last().copied().unwrap_or_default()
    }

    fn run_file(&mut self, path: &'a str) {
        let Some(commands) = self.scripts.get(path).filter(|_| self.included.insert(path)) else {
            return;
        };
        let outer = self.variables.get("CMAKE_CURRENT_LIST_DIR").to_owned();
        self.variables.set("CMAKE_CURRENT_LIST_DIR", absolute(parent(path)));
        self.run((path, commands));
        self.variables.set("CMAKE_CURRENT_LIST_DIR", outer);
    }

    fn run(&mut self, (file, mut commands): Script<'a>) {
        self.nesting += 1;
        while let [command, rest @ ..] = commands
            && self.nesting <= MAX_NESTING
            && self.spent <= BUDGET
        {
            commands = rest;
            self.spent += 16;
            match &*command.name {
                "if" => self.conditions += 1,
                "endif" => self.conditions = self.conditions.saturating_sub(1),
                "else" | "elseif" | "message" | "option" => {}
                "function" | "macro" | "foreach" => {
                    let body;
                    (body, commands) = split_block(&command.name, rest);
                    self.spent += body.len();
                    self.block(command, (file, body));
                }
                _ => self.command(command, file),
            }
        }
        self.nesting -= 1;
    }

    fn arguments(&mut self, command: &Invocation<'_>) -> Vec<String> {
        let arguments = self.variables.arguments(&command.words);
        self.spent += arguments.iter().map(|argument| argument.len() + 8).sum::<usize>();
        arguments
    }

    fn block(&mut self, command: &Invocation<'_>, body: Script<'a>) {
        let arguments = self.arguments(command);
        let [name, rest @ ..] = &arguments[..] else { return };
        if command.name != "foreach" {
            let is_macro = command.name == "macro";
            let function = Function { parameters: rest.to_vec(), body, is_macro };
            self.functions.insert(name.to_ascii_lowercase(), function);
            return;
        }
        let mut values = Vec::new();
        let mut names_lists = false;
        for word in rest {
            match &**word {
                "IN" | "ITEMS" | "LISTS" => names_lists = word == "LISTS",
                _ if names_lists => values.extend(items(self.variables.get(word))),
                _ => values.push(word.clone()),
            }
        }
        // What the list holds may be unknown, so the body is read at least once.
        values.resize(values.len().max(1), String::new());
        for value in values {
            self.variables.set(name, value);
            self.run(body);
        }
    }

    fn command(&mut self, command: &'a Invocation<'a>, file: &'a str) {
        let mut arguments = self.arguments(command);
        let at = self.call_site.unwrap_or((file, command.line));
        let name = &*command.name;
        if self.variables.apply(name, &arguments, self.assignment()) {
            return;
        }
        match (name, &arguments[..]) {
            ("project", [project, ..]) => {
                let folder = absolute(self.folder());
                self.variables.set("PROJECT_NAME", project);
                self.variables.set("PROJECT_SOURCE_DIR", &folder);
                self.variables.assign("CMAKE_PROJECT_NAME", project.clone(), Assignment::Cache);
                self.variables.assign(&format!("{project}_SOURCE_DIR"), folder, Assignment::Cache);
            }
            ("include", [wanted, ..]) => {
                let Some(path) = self.find_script(wanted) else { return };
                self.run_file(path);
                arguments = vec![absolute(path)];
            }
            ("add_subdirectory", [inner, ..]) => {
                let Some(inner) = resolve_expanded(self.folder(), inner) else { return };
                let position = self.added.len();
                self.added.entry(inner).or_insert(position);
            }
            ("target_link_libraries", _) => {
                arguments.extend(self.variables.alternatives(&command.words));
            }
            _ => self.call(name, &arguments, at),
        }
        let folder = self.folder();
        (self.observe)(Effect { folder, at, name, arguments: &arguments });
    }

    fn assignment(&self) -> Assignment {
        if self.conditions > 0 { Assignment::Conditional } else { Assignment::Plain }
    }

    /// A module is looked for by name, nearest first, in place of `CMAKE_MODULE_PATH`.
    fn find_script(&self, wanted: &str) -> Option<&'a str> {
        let folder = self.folder();
        let by_path = resolve_expanded(folder, wanted);
        let by_path = by_path.and_then(|path| Some(*self.scripts.get_key_value(&*path)?.0));
        by_path.or_else(|| {
            let same_name = self.modules.get(&*format!("{wanted}.cmake"))?.iter().copied();
            same_name.max_by_key(|path| (common_folder(folder, path).len(), *path))
        })
    }

    fn call(&mut self, name: &'a str, arguments: &[String], at: Location<'a>) {
        let function = self.functions.get(name).filter(|_| !self.running.contains(&name));
        let Some(Function { parameters, body, is_macro }) = function.cloned() else { return };
        let extra = arguments.get(parameters.len()..).unwrap_or_default().join(";");
        let numbered = (0..arguments.len().min(8)).map(|index| format!("ARGV{index}"));
        let bound = parameters.into_iter().zip(arguments.iter().cloned());
        let bound = bound.chain(numbered.zip(arguments.iter().cloned()));
        let all = [("ARGN".to_owned(), extra), ("ARGV".to_owned(), arguments.join(";"))];
        let bound = Vec::from_iter(bound.chain(all));

        self.variables.frames.push(Frame::new());
        bound.iter().for_each(|(name, value)| self.variables.set(name, value));
        let outer_site = self.call_site.replace(at);
        self.running.push(name);
        self.run(body);
        self.running.pop();
        self.call_site = outer_site;
        let mut frame = self.variables.frames.pop().unwrap_or_default();
        // What a macro sets is set for its caller.
        if let Some(caller) = self.variables.frames.last_mut().filter(|_| is_macro) {
            bound.iter().for_each(|(name, _)| _ = frame.remove(name));
            caller.extend(frame);
        }
    }
}

/// The commands before the `end…` that closes a block, and those after it.
fn split_block<'a>(
    name: &str,
    commands: &'a [Invocation<'a>],
) -> (&'a [Invocation<'a>], &'a [Invocation<'a>]) {
    let mut depth = 1;
    let end = commands.iter().position(|command| {
        depth += i32::from(command.name == name);
        depth -= i32::from(command.name.strip_prefix("end") == Some(name));
        depth == 0
    });
    end.map_or((commands, &[]), |end| (&commands[..end], &commands[end + 1..]))
}
