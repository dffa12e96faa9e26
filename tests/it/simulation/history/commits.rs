//! What people commit.

use super::super::{
    Dice,
    rules::{Version, folder_of},
    stage::Stage,
};
use crate::fakes::{
    RULES,
    git::{File, Files, Sha},
};

impl Stage {
    /// A commit on top of `parent`. Branches write `side` files, so that conflicts are few.
    pub(super) fn commit(&mut self, parent: &Sha, side: &str) -> Sha {
        self.commit_with(parent, |stage, files| {
            for _ in 0..stage.dice.pick(&[1, 1, 2, 3]) {
                stage.edit(files, side);
            }
        })
    }

    pub(super) fn commit_with(
        &mut self,
        parent: &Sha,
        change: impl FnOnce(&mut Self, &mut Files),
    ) -> Sha {
        let mut files = self.memory.world().git.files(parent).clone();
        change(self, &mut files);
        let mut world = self.memory.world();
        let commit = world.git.child(Some(parent.clone()), |all| *all = files);
        let changed = world.git.changed(parent, &commit);
        let last: Vec<_> = changed.iter().rev().take(8).collect();
        let note = format!("commit {commit:.8} on {parent:.8} changes {last:?}");
        drop(world);
        self.note(note);
        commit
    }

    fn version_in(&self, files: &Files) -> Version {
        self.truth().versions[&files[RULES].content]
    }

    fn edit(&mut self, files: &mut Files, side: &str) {
        let (at, other) = (self.some_component(), self.some_component());
        let version = self.version_in(files);
        let folder = folder_of(at, &version);
        let content = File::new(self.dice.u64(..).to_string());
        let old = format!("{folder}/old");
        let path = match self.dice.u16(..400) {
            0..240 => format!("{folder}/{side}"),
            240..270 => format!("{folder}/docs/{side}"),
            270..300 => format!("{folder}/{side}.md"),
            300..316 => format!("cmake/{side}"),
            316..332 => format!("misc/{side}"),
            332..340 => old,
            340..352 => return drop(files.remove(&format!("{folder}/{side}"))),
            352..360 => return files.get_mut(&old).into_iter().for_each(|it| it.mode = "100755"),
            360..380 => {
                let (moved, to) = (files.remove(&old), folder_of(other, &version));
                return files.extend(moved.map(|it| (format!("{to}/moved.md"), it)));
            }
            380..398 if self.truth().rules.components[at].takes_values() => {
                return self.edit_rules(files, |version, fresh| version.revisions[at] = fresh);
            }
            380..398 => return,
            // These fill a comparison, and push what matters out of it.
            _ => return files.extend((0..300).map(|n| (format!("a/{n}.md"), content.clone()))),
        };
        files.insert(path, content);
    }

    /// `change` gets a number that no version has used.
    pub(super) fn edit_rules(&mut self, files: &mut Files, change: impl FnOnce(&mut Version, u32)) {
        let mut version = self.version_in(files);
        let mut truth = self.truth();
        change(&mut version, truth.versions.len() as u32);
        let file = File::new(truth.rules.text(&version));
        truth.versions.insert(file.content.clone(), version);
        files.insert(RULES.into(), file);
    }

    /// As `git mv`, with rules to match.
    pub(super) fn move_folder(&mut self, files: &mut Files, at: usize) {
        let from = folder_of(at, &self.version_in(files)) + "/";
        self.edit_rules(files, |version, fresh| version.folders[at] = fresh);
        let to = folder_of(at, &self.version_in(files)) + "/";
        let moved = Vec::from_iter(files.extract_if(.., |path, _| path.starts_with(&from)));
        files.extend(moved.into_iter().map(|(path, file)| (path.replace(&from, &to), file)));
    }
}
