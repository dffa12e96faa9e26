//! What editors and shells are given.

use super::sandbox::{Outcome, Sandbox, mentions};

#[test]
fn the_committed_schema_is_the_generated_one() {
    assert!(
        Sandbox::folder().run("schema").passed() == include_str!("../../../rules/schema.json"),
        "run `cargo run -- schema > rules/schema.json`"
    );
}

#[test]
fn the_manual_has_every_key_of_the_schema() {
    let schema = Sandbox::folder().run("schema").json();
    for section in ["", "/definitions/Component", "/definitions/When"] {
        for key in schema.pointer(section).unwrap()["properties"].as_object().unwrap().keys() {
            mentions(include_str!("../../../docs/rules.md"), &[&format!("`{key}`")]);
        }
    }
}

#[test]
fn the_manual_has_every_command_and_option() {
    let folder = Sandbox::folder();
    let manual = concat!(
        include_str!("../../../docs/command-line.md"),
        include_str!("../../../docs/drafting.md")
    );
    let help = folder.run("--help").passed();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = Vec::from_iter(listed.map_while(|line| line.split_whitespace().next()));
    assert!(commands.contains(&"plan"));
    for command in commands.into_iter().filter(|command| *command != "help") {
        mentions(manual, &[&format!("`{command}")]);
        let help = folder.run(&format!("{command} --help")).passed();
        let options = help.split([' ', '\n', '`']).filter(|word| word.starts_with("--"));
        options.for_each(|option| mentions(manual, &[option]));
    }
}

#[test]
fn each_shell_gets_completions_and_bash_completes_with_them() {
    let folder = Sandbox::folder();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        mentions(&folder.run(&format!("completions {shell}")).passed(), &["replay", "strict"]);
    }
    let script = r#"eval "$(dispatch-azure-ci completions bash)"
        read -r complete < <(complete -p dispatch-azure-ci | grep -o '_[a-z_-]*')
        COMP_WORDS=(dispatch-azure-ci validate --st) COMP_CWORD=2
        "$complete" dispatch-azure-ci --st validate; echo "${COMPREPLY[@]}""#;
    assert_eq!(
        Outcome::of(folder.command("bash").args(["-c", script]), b"").passed(),
        "--strict\n"
    );
}
