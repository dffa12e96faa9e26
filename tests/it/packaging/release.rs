//! dist/release, in a scratch repository and with a stand-in for cargo.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output};

use super::{native, project_file};

/// Stands in for cargo. Its binary prints its target's name and its argument.
const CARGO: &str = r#"#!/bin/sh
set -e
if [ "$1" = vendor ]; then
  mkdir -p "$5/some-1.0.0" && echo "Some terms" >"$5/some-1.0.0/LICENSE-MIT"
  exit
fi
while [ "$1" != --target ]; do shift; done
mkdir -p "target/$2/release"
echo "int main(int count, char **words) { printf(\"$2 %s\", words[1]); }" |
  cc ${LINKING:--c} -include stdio.h -x c - -o "target/$2/release/dispatch-azure-ci"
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
        native::copy_launcher(root);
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
                 grep -q Some.terms target/THIRD-PARTY
                 grep -q {cpu}-unknown-linux target/dispatch-azure-ci"
        ));
    }
}

#[test]
fn the_native_action_of_the_tagged_commit_starts_this_processors_binary() {
    let checkout = Checkout::at_version("1.2.3");
    checkout.sh("LINKING='-static -s' bash dist/release");
    // A runner gets the action as an archive, without what is marked `export-ignore`.
    checkout.sh("mkdir target/action && git archive v1 | tar -x -C target/action");
    let node = native::node();
    let printed = checkout.sh(&format!("'{}' target/action/native/main.js", node.display()));
    assert_eq!(printed, format!("{}-unknown-linux-gnu action", std::env::consts::ARCH));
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

    checkout.sh("sed -i 's/^inputs:/&\\n  new:/' action.yml");
    checkout.commit_version("1.0.1");
    let stale = checkout.refusal("bash dist/release");
    assert!(stale.contains("native/action.yml is out of date"), "{stale}");

    let dirty = checkout.refusal("echo >>LICENSE && bash dist/release");
    assert!(dirty.contains("commit or stash"), "{dirty}");
}
