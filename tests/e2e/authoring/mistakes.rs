//! Wrong names, missing tools and faulty code get an error that says what to do.

use std::{env, fs, os::unix::fs::PermissionsExt, path::Path};

use tempfile::TempDir;

use super::{new, plugin, plugin_command, replace_in, scaffold};
use crate::support::shell::{Ended, run};

#[tokio::test]
async fn a_bad_name_makes_nothing() {
    let parent = TempDir::new().unwrap();
    for (name, advice) in [
        ("", "letters and digits"),
        ("../up", "letters and digits"),
        ("two words", "letters and digits"),
        ("quote\"", "letters and digits"),
        (&"a".repeat(64), "up to 63"),
        ("haulout-plugin-a", "leave that out"),
        ("a.b", "use a-b"),
    ] {
        new(parent.path(), &[name, "--lang=rust"]).await.exits(2).complains(&[advice]);
    }
    new(parent.path(), &["a", "--kind=check"])
        .await
        .exits(2)
        .complains(&["preflight, annotation, quarantine, driver"]);
    let in_python = new(parent.path(), &["a", "--kind=driver", "--lang=python"]).await;
    in_python.exits(2).complains(&["only the Rust SDK"]);
    new(parent.path(), &["a", "--lang=go"]).await.exits(2).complains(&["rust, python, js"]);
    assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn nothing_is_overwritten() {
    let (parent, dir) = scaffold("mine", "preflight", "python").await;
    fs::write(dir.join("plugin.py"), "my work").unwrap();
    new(parent.path(), &["mine", "--lang=python"]).await.exits(2).complains(&["already exists"]);
    assert_eq!(fs::read_to_string(dir.join("plugin.py")).unwrap(), "my work");
}

#[tokio::test]
async fn the_name_of_a_default_plugin_gets_a_warning() {
    let parent = TempDir::new().unwrap();
    new(parent.path(), &["capacity"]).await.exits(0).complains(&["only with an entry"]);
}

#[tokio::test]
async fn building_outside_a_plugins_folder_says_how_to_start_one() {
    let empty = TempDir::new().unwrap();
    plugin(empty.path(), "build").await.exits(2).complains(&["haulout plugin new"]);
}

/// Builds on a machine with an empty cache, whose only programs are these shell scripts.
async fn build_with_only(dir: &Path, programs: &[(&str, &str)]) -> Ended {
    let home = TempDir::new().unwrap();
    for (name, script) in programs {
        let path = home.path().join(name);
        fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut build = plugin_command(dir, "build");
    build.env("PATH", home.path()).env("HAULOUT_CACHE", home.path()).env_remove("CARGO");
    run(&mut build).await.exits(2)
}

#[tokio::test]
async fn a_missing_tool_gets_its_install_command() {
    let pip = "pipx install componentize-py==0.25.1";
    let npm = "npm install --global @bytecodealliance/jco@1.42.0 esbuild@0.28.2";
    let offline_pip = ("python3", "[ $3 = --version ]");
    let cargo = format!("PATH='{}' exec '{}' \"$@\"", env::var("PATH").unwrap(), env!("CARGO"));
    for (lang, programs, advice) in [
        ("rust", &[][..], &["sh.rustup.rs", "--target wasm32-unknown-unknown"][..]),
        ("rust", &[("cargo", cargo.as_str())], &["rustup target add wasm32-unknown-unknown"]),
        ("python", &[], &["apt-get install python3-pip", pip]),
        ("python", &[offline_pip, ("componentize-py", "echo 0.17.0")], &["pip failed", pip]),
        ("js", &[], &["apt-get install nodejs npm"]),
        ("js", &[("node", "echo v18.19.0")], &["20.19 or later", "v18.19.0"]),
        ("js", &[("node", "echo v22.0.0")], &["apt-get install npm", npm]),
    ] {
        let (_parent, dir) = scaffold("tools", "preflight", lang).await;
        build_with_only(&dir, programs).await.complains(advice);
    }
}

#[tokio::test]
async fn what_a_tool_on_the_path_builds_must_be_a_plugin() {
    let (_parent, dir) = scaffold("empty", "preflight", "python").await;
    // It writes the empty component.
    let script = r#"[ "$1" = --version ] && echo 0.25.1 && exit
        until [ "$1" = --output ]; do shift; done
        printf '\0asm\r\0\1\0' >"$2""#;
    let ended = build_with_only(&dir, &[("componentize-py", script)]).await;
    ended.complains(&["dist/empty.wasm exports none of"]);
}

#[tokio::test]
async fn a_syntax_error_is_shown_with_its_place() {
    let (_parent, dir) = scaffold("typo", "preflight", "js").await;
    replace_in(&dir.join("plugin.js"), "export default", "export defualt");
    plugin(&dir, "build").await.exits(2).complains(&["plugin.js:5", "esbuild failed"]);
    assert!(!dir.join("dist").exists());
}

#[tokio::test]
async fn a_policy_whose_method_would_never_be_called_does_not_build() {
    let (_parent, dir) = scaffold("plural", "annotation", "python").await;
    replace_in(&dir.join("plugin.py"), "def pod(", "def pods(");
    plugin(&dir, "build").await.exits(2).complains(&["rename `pods` to `pod`"]);
}

#[tokio::test]
async fn a_faulty_plugin_is_not_tested_as_the_one_that_we_are_in() {
    let (_parent, here) = scaffold("here", "preflight", "python").await;
    let (_parent, other) = scaffold("other", "preflight", "python").await;
    replace_in(&other.join("pyproject.toml"), "\"preflight\"", "\"prefligth\"");
    for (target, fault) in [
        (other.clone(), "use one of preflight, annotation"),
        (other.join("cases"), "use one of preflight, annotation"),
        (other.join("mistyped"), "mistyped: there is no such file"),
    ] {
        run(plugin_command(&here, "test").arg(target)).await.exits(2).complains(&[fault]);
    }
}
