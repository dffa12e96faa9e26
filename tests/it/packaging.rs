//! action.yml against the code, the manual and the examples; and the release script.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: &str) -> String {
    fs::read_to_string(project_file(path)).unwrap()
}

/// The names under a top-level key of action.yml, each with its default or an empty text.
fn declared(section: &str) -> BTreeMap<String, String> {
    let action = read("action.yml");
    let heading = format!("{section}:");
    let lines = action
        .lines()
        .skip_while(|line| *line != heading)
        .skip(1)
        .take_while(|line| line.starts_with(' '));
    let mut entries = Vec::new();
    for line in lines {
        if !line.starts_with("   ") {
            entries.push((line.trim_matches([' ', ':']).to_owned(), String::new()));
        } else if let Some(default) = line.strip_prefix("    default: ") {
            entries.last_mut().unwrap().1 = bare(default);
        }
    }
    assert!(!entries.is_empty(), "action.yml has no {section}");
    entries.into_iter().collect()
}

/// A default without the quotes and expression braces that YAML or Markdown put around it.
fn bare(value: &str) -> String {
    value.trim_matches([' ', '"', '`', '$', '{', '}']).to_owned()
}

#[test]
fn the_examples_give_only_declared_inputs() {
    let inputs = declared("inputs");
    let mut given = BTreeSet::new();
    for entry in fs::read_dir(project_file("examples/workflows")).unwrap() {
        let workflow = fs::read_to_string(entry.unwrap().path()).unwrap();
        let with_block = workflow
            .lines()
            .skip_while(|line| !line.contains("uses: org/dispatch-azure-ci@"))
            .skip(2)
            .take_while(|line| line.starts_with("          "));
        given.extend(with_block.map(|line| line.trim().split(':').next().unwrap().to_owned()));
    }
    assert!(given.contains("azure-devops-project-url"));
    given.retain(|name| !inputs.contains_key(name));
    assert_eq!(given, BTreeSet::new());
}

#[cfg(target_os = "linux")]
mod release {
    use std::os::unix::fs::PermissionsExt;
    use std::process::{Command, Output};

    use super::*;

    /// Stands in for cargo. Its binary is an object file that holds the target's name.
    const CARGO: &str = r#"#!/bin/sh
set -e
while [ "$1" != --target ]; do shift; done
mkdir -p "target/$2/release"
echo "char target[] = \"$2\"; int main() {}" |
  cc ${LINKING:--c} -x c - -o "target/$2/release/dispatch-azure-ci"
"#;

    struct Checkout(tempfile::TempDir);

    impl Checkout {
        fn at_version(version: &str) -> Self {
            let checkout = Self(tempfile::tempdir().unwrap());
            let root = checkout.0.path();
            for folder in ["dist", "tools"] {
                fs::create_dir(root.join(folder)).unwrap();
            }
            for file in ["action.yml", "LICENSE", "dist/Dockerfile", "dist/release"] {
                fs::copy(project_file(file), root.join(file)).unwrap();
            }
            let cargo = root.join("tools/cargo");
            fs::write(&cargo, CARGO).unwrap();
            fs::set_permissions(&cargo, fs::Permissions::from_mode(0o755)).unwrap();
            checkout.sh("git init -q -b main && echo /target >.gitignore
                 git config user.name Test && git config user.email test@example.com");
            checkout.commit_version(version);
            checkout
        }

        fn commit_version(&self, version: &str) {
            let manifest = format!("[package]\nversion = \"{version}\"\n");
            fs::write(self.0.path().join("Cargo.toml"), manifest).unwrap();
            self.sh("git add . && git commit -qm version");
        }

        fn attempt(&self, script: &str) -> Output {
            let root = self.0.path();
            let path = std::env::var("PATH").unwrap();
            Command::new("bash")
                .args(["-ec", script])
                .current_dir(root)
                .env_clear()
                .env("HOME", root)
                .env("PATH", format!("{}/tools:{path}", root.display()))
                .output()
                .unwrap()
        }

        fn sh(&self, script: &str) -> String {
            let output = self.attempt(script);
            let complaint = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success(), "{script}: {complaint}");
            String::from_utf8(output.stdout).unwrap().trim().to_owned()
        }

        fn refusal(&self, script: &str) -> String {
            let output = self.attempt(script);
            assert_eq!(output.status.code(), Some(1), "{script}");
            String::from_utf8(output.stderr).unwrap()
        }
    }

    #[test]
    fn the_tagged_commit_carries_both_binaries_and_main_stays_as_it_was() {
        let checkout = Checkout::at_version("1.2.3");
        let main = checkout.sh("git rev-parse main");
        checkout.sh("bash dist/release");

        assert_eq!(checkout.sh("git rev-parse main"), main);
        assert_eq!(checkout.sh("git status --porcelain"), "");
        assert_eq!(checkout.sh("git rev-parse v1.2.3^"), main);

        checkout.sh("git checkout -q v1 && cd dist && sha256sum --check SHA256SUMS");
        assert_eq!(checkout.sh("grep image: action.yml"), "image: dist/Dockerfile");
        let added = checkout.sh("awk '/^ADD/ { print $2 }' dist/Dockerfile");
        for (arch, cpu) in [("", "x86_64"), ("amd64", "x86_64"), ("arm64", "aarch64")] {
            checkout.sh(&format!(
                "TARGETARCH={arch}; tar -xzf dist/{added} -C target
                 test -x target/dispatch-azure-ci
                 grep -q {cpu}-unknown-linux target/dispatch-azure-ci"
            ));
        }
    }

    #[test]
    fn the_major_tag_follows_the_highest_version() {
        let checkout = Checkout::at_version("1.9.0");
        checkout.sh("bash dist/release");
        for version in ["1.10.0", "1.9.1", "2.0.0"] {
            checkout.commit_version(version);
            checkout.sh("bash dist/release");
        }
        assert_eq!(checkout.sh("git tag --points-at v1"), "v1\nv1.10.0");
    }

    #[test]
    fn a_release_that_would_mislead_is_refused() {
        let checkout = Checkout::at_version("1.0.0");
        let dynamic = checkout.refusal("LINKING=-pie bash dist/release");
        assert!(dynamic.contains("is not static"), "{dynamic}");
        assert_eq!(checkout.sh("git tag"), "");

        checkout.sh("bash dist/release");
        let again = checkout.refusal("bash dist/release");
        assert!(again.contains("v1.0.0 exists"), "{again}");

        let dirty = checkout.refusal("echo >>LICENSE && bash dist/release");
        assert!(dirty.contains("commit or stash"), "{dirty}");
    }
}
