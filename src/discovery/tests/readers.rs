use insta::assert_snapshot;

use super::{edges, package};
use crate::discovery::ListedGraph;

#[test]
fn cargo_path_dependencies_of_every_kind_count_and_published_crates_do_not() {
    let app = r#"[package]
name = "app"
[dependencies]
a = { path = "../a" }
published = "1"
# e = { path = "../published" }
[dev-dependencies.renamed]
package = "b"
path = '..\b'
[target.'cfg(windows)'.build-dependencies]
c = { path = "../c/" }
outside = { path = "../../elsewhere" }
vendored = { path = "../module/crates/x" }
"#;
    assert_snapshot!(edges(&[
        ("app/Cargo.toml", app),
        ("a/Cargo.toml", "[package]"),
        ("b/Cargo.toml", "[package]"),
        ("c/Cargo.toml", "[package]\nname = {{ name }}"),
        ("published/Cargo.toml", "[package]\nname = 'published'"),
        ("module", ""),
    ]), @r"
    app -> a (app/Cargo.toml:4)
    app -> b (app/Cargo.toml:7)
    app -> c (app/Cargo.toml:11)
    app -> module (app/Cargo.toml:13)
    skipped c/Cargo.toml:2
    ");
}

#[test]
fn a_cargo_workspace_supplies_paths_and_patches_and_selects_its_members() {
    let root = r#"[workspace]
members = ["crates/*"]
exclude = ["crates/apart"]
[workspace.dependencies]
base = { path = "unlisted" }
log = "1"
[patch.crates-io]
fork = { path = "patched", package = "zlib" }
"#;
    let app = "[package]\n[dependencies]\nbase.workspace = true\nlog.workspace = true\nzlib = '1'";
    assert_snapshot!(edges(&[
        ("Cargo.toml", root),
        ("Cargo.lock", ""),
        ("crates/app/Cargo.toml", app),
        ("crates/apart/Cargo.toml", "[package]\n[dependencies]\nzlib = '1'\nbase.workspace = true"),
        ("unlisted/Cargo.toml", "[package]"),
        ("patched/Cargo.toml", "[package]\n[workspace]"),
        ("stray/Cargo.toml", &package(&[])),
    ]), @r"
    crates/app -> Cargo.lock (Cargo.toml:1)
    crates/app -> Cargo.toml (Cargo.toml:1)
    crates/app -> patched (crates/app/Cargo.toml:5)
    crates/app -> unlisted (crates/app/Cargo.toml:3)
    unlisted -> Cargo.lock (Cargo.toml:1)
    unlisted -> Cargo.toml (Cargo.toml:1)
    skipped crates/apart/Cargo.toml:4
    ");
}

#[test]
fn javascript_workspace_packages_count_unless_another_version_is_asked_for() {
    let app = r#"{
  "scripts": {"a": "echo \"dependencies\""},
  "dependencies": {
    "a": "^1.0.0",
    "old": "^1.0.0 || 1.5.0",
    "apart": "*",
    "hosted": "user/hosted"
  },
  "devDependencies": {"b": ">=1 <3", "tool": "file:../../tool", "packed": "file:../../x.tgz"},
  "peerDependencies": {"c": "link:../c/dist"}
}"#;
    let found = edges(&[
        ("package.json", r#"{"workspaces": {"packages": ["./libs/*/", "!libs/apart"]}}"#),
        ("yarn.lock", ""),
        ("libs/app/package.json", app),
        ("libs/a/package.json", r#"{"name": "a", "version": "1.2.0"}"#),
        ("libs/b/package.json", r#"{"name": "b", "version": "2.0.0"}"#),
        ("libs/c/package.json", "{,}"),
        ("libs/old/package.json", r#"{"name": "old", "version": "2.0.0"}"#),
        ("libs/apart/package.json", r#"{"name": "apart"}"#),
        ("libs/hosted/package.json", r#"{"name": "hosted"}"#),
        ("libs/app/node_modules/a/package.json", "{"),
        ("tool/package.json", "{}"),
        ("x.tgz", ""),
    ]);
    let lines = found.lines().filter(|it| it.starts_with("libs/app") || it.starts_with("skipped"));
    assert_snapshot!(Vec::from_iter(lines).join("\n"), @r"
    libs/app -> libs/a (libs/app/package.json:4)
    libs/app -> libs/b (libs/app/package.json:9)
    libs/app -> libs/c (libs/app/package.json:10)
    libs/app -> package.json (package.json:1)
    libs/app -> tool (libs/app/package.json:9)
    libs/app -> x.tgz (libs/app/package.json:9)
    libs/app -> yarn.lock (package.json:1)
    skipped libs/c/package.json:1
    ");
}

#[test]
fn pnpm_lists_its_members_in_a_file_of_its_own() {
    let app = r#"{"dependencies": {"a": "workspace:^", "alias": "workspace:@x/b@*"}}"#;
    assert_snapshot!(edges(&[
        ("web/pnpm-workspace.yaml", "packages:\n  - '!**/test/**'\n  - 'p/**'\n"),
        ("web/pnpm-lock.yaml", ""),
        ("web/p/app/package.json", app),
        ("web/p/app/test/x/package.json", r#"{"name": "a"}"#),
        ("web/p/deep/a/package.json", r#"{"name": "a"}"#),
        ("unlisted/package.json", r#"{"name": "@x/b"}"#),
    ]), @r"
    web/p/app -> unlisted (web/p/app/package.json:1)
    web/p/app -> web/p/deep/a (web/p/app/package.json:1)
    web/p/app -> web/pnpm-lock.yaml (web/pnpm-workspace.yaml:2)
    web/p/app -> web/pnpm-workspace.yaml (web/pnpm-workspace.yaml:2)
    web/p/deep/a -> web/pnpm-lock.yaml (web/pnpm-workspace.yaml:2)
    web/p/deep/a -> web/pnpm-workspace.yaml (web/pnpm-workspace.yaml:2)
    ");
}

#[test]
fn go_modules_are_joined_by_replace_and_by_a_workspace() {
    let app = "module x/app // the app\n\nrequire (\n\tx/a v1.0.0\n\t\"x/b\" v1.0.0 // indirect\n)\n\
               replace (\n\tx/c v1.0.0 => \"../c d\"\n\tx/e => y/e v1.0.0\n)\n// replace x/f => ../b\n";
    assert_snapshot!(edges(&[
        ("go.work", "go 1.22\nuse ./app\nuse (\n\t./a\n)\n"),
        ("app/go.mod", app),
        ("a/go.mod", "module x/a"),
        ("b/go.mod", "module x/b"),
        ("c d/go.mod", "module x/c"),
        ("cr/go.mod", "module x/cr\rreplace x/a => ../a\r"),
        ("bad/go.mod", "module x/bad\nrequire (\n"),
    ]), @r"
    a -> go.work (go.work:4)
    app -> a (app/go.mod:4)
    app -> c d (app/go.mod:8)
    app -> go.work (go.work:2)
    skipped bad/go.mod:2
    skipped cr/go.mod:1
    ");
}

#[test]
fn msbuild_references_are_read_as_windows_reads_them() {
    let app = r#"<?xml version="1.0" encoding="utf-16"?>
<Project xmlns="http://schemas.microsoft.com/developer/msbuild/2003">
  <!-- <ProjectReference Include="..\old\Old.csproj" /> -->
  <ItemGroup Condition="'$(A)' &lt; '2'">
    <ProjectReference Include="..\A\a.CSPROJ; ../b%20c/B.fsproj" />
    <ProjectReference Include="..\plugins\**\*.csproj"><Private>false</Private></ProjectReference>
    <ProjectReference Remove="..\old\Old.csproj" />
    <ProjectReference Include="$(FromTheBuild)native\N.vcxproj" />
    <ProjectReference Include="$(FromTheBuild)" />
  </ItemGroup>
  <Import Project="..\shared\S.projitems" />
</Project>"#;
    assert_snapshot!(edges(&[
        ("app/App.csproj", app),
        ("a/A.csproj", "<Project/>"),
        ("b c/B.fsproj", "<Project>"),
        ("old/Old.csproj", "<Project/>"),
        ("plugins/x/X.csproj", "<Project/>"),
        ("src/native/N.vcxproj", "<Project/>"),
        ("shared/S.projitems", "<Project/>"),
        ("ios/a.xcodeproj/project.pbxproj", "{ <"),
    ]), @r"
    app -> a (app/App.csproj:5)
    app -> b c (app/App.csproj:5)
    app -> plugins/x (app/App.csproj:6)
    app -> shared (app/App.csproj:11)
    app -> src/native (app/App.csproj:8)
    skipped app/App.csproj:9
    skipped b c/B.fsproj:1
    ");
}

#[test]
fn msbuild_properties_and_references_come_from_imported_files_too() {
    let root = r#"<Project><PropertyGroup>
  <Root>$([MSBuild]::NormalizeDirectory('$(MSBuildThisFileDirectory)', 'src'))</Root>
  <Root Condition="'$(Root)' == ''">elsewhere</Root>
</PropertyGroup></Project>"#;
    let tests = r#"<Project>
  <Import Project="$([MSBuild]::GetPathOfFileAbove('Directory.Build.props', '$(MSBuildThisFileDirectory)..'))" />
  <ItemGroup><ProjectReference Include="$(root)$(Tested)\$(Tested).csproj" /></ItemGroup>
</Project>"#;
    assert_snapshot!(edges(&[
        ("Directory.Build.props", root),
        ("src/A/A.csproj", "<Project/>"),
        ("elsewhere/A/A.csproj", "<Project/>"),
        ("test/Directory.Build.props", tests),
        ("test/T/T.csproj", "<Project><PropertyGroup><Tested>A</Tested></PropertyGroup></Project>"),
    ]), @r"
    elsewhere/A -> Directory.Build.props (elsewhere/A/A.csproj:1)
    src/A -> Directory.Build.props (src/A/A.csproj:1)
    test/T -> Directory.Build.props (test/Directory.Build.props:2)
    test/T -> src/A (test/Directory.Build.props:3)
    test/T -> test/Directory.Build.props (test/T/T.csproj:1)
    ");
}

#[test]
fn msbuild_references_may_be_made_from_other_items() {
    let app = r#"<Project><ItemGroup>
  <Library Include="A;B" />
  <Library Update="@(Library)" Path="..\%(Identity)\%(Identity).csproj" />
  <Tool Include="..\C\C.csproj" />
  <ProjectReference Include="@(Library->'%(Path)');@(Empty)" />
  <ProjectReference Include="@(Tool)" />
  <ProjectReference Include="@(Tool->Reverse())" />
</ItemGroup></Project>"#;
    let [a, b, c] = ["A/A.csproj", "B/B.csproj", "C/C.csproj"].map(|path| (path, "<Project/>"));
    assert_snapshot!(edges(&[("x/X.csproj", app), a, b, c]), @r"
    x -> A (x/X.csproj:5)
    x -> B (x/X.csproj:5)
    x -> C (x/X.csproj:6)
    skipped x/X.csproj:7
    ");
}

#[test]
fn each_value_that_a_condition_can_give_an_msbuild_property_counts() {
    let app = r#"<Project><PropertyGroup>
  <Name>a</Name><Name Condition="x">b</Name><Name Condition="y">gone</Name><Name Condition="z">c</Name>
</PropertyGroup><ItemGroup><ProjectReference Include="../$(Name)/p.csproj"/></ItemGroup></Project>"#;
    assert_snapshot!(edges(&[
        ("app/p.csproj", app),
        ("a/p.csproj", "<Project/>"),
        ("b/p.csproj", "<Project/>"),
        ("c/p.csproj", "<Project/>"),
    ]), @r"
    app -> a (app/p.csproj:3)
    app -> b (app/p.csproj:3)
    app -> c (app/p.csproj:3)
    ");
}

#[test]
fn an_override_a_source_file_or_a_property_can_make_a_dependency() {
    let cmake = "add_library(d)\nset_property(TARGET d APPEND PROPERTY LINK_LIBRARIES e)";
    assert_snapshot!(edges(&[
        ("a/package.json", r#"{"dependencies": {"b": "1"}, "resolutions": {"b": "portal:../b"}}"#),
        ("b/package.json", "{}"),
        ("c/Cargo.toml", "[package]\n[lib]\npath = '../common/lib.rs'\n[[bin]]\npath = 'main.rs'"),
        ("common/lib.rs", ""),
        ("d/CMakeLists.txt", cmake),
        ("e/CMakeLists.txt", "add_library(e)"),
    ]), @r"
    a -> b (a/package.json:1)
    c -> common (c/Cargo.toml:3)
    d -> e (d/CMakeLists.txt:2)
    ");
}

#[test]
fn a_graph_that_cannot_be_used_is_refused_with_the_fix() {
    for (text, words) in [
        ("", r#"write JSON such as {"apps/web""#),
        (r#"{"a": "b"}"#, "line 1"),
        (r#"{"a": []} {"b": []}"#, "trailing"),
        (r#"{"a": ["../b"]}"#, "`../b` in `g.json` is outside the repository"),
        (r#"{"/home/me/a": ["b"]}"#, "from the repository's root"),
    ] {
        let error = ListedGraph::parse("g.json", text.as_bytes()).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}
