use tempfile::TempDir;

use super::*;

const PYPROJECT: &str = "[project]\nname = 'freeze'\n[tool.haulout]\nkind = 'preflight'\n";

fn folder(files: &[(&str, &str)]) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    for (path, text) in files {
        write(&dir, path, text);
    }
    dir
}

fn write(dir: &TempDir, path: &str, text: &str) {
    let path = dir.path().join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[test]
fn a_project_is_found_from_below_and_past_manifests_that_are_not_a_plugins() {
    let cargo = "[package]\nname = 'haulout-plugin-freeze'\nmetadata.haulout.kind = 'preflight'";
    let npm = "\u{feff}{\"name\": \"@ops/freeze\", \"haulout\": {\"kind\": \"preflight\"}}";
    for manifest in [("Cargo.toml", cargo), ("pyproject.toml", PYPROJECT), ("package.json", npm)] {
        let dir = folder(&[manifest, ("vendor/sdk/package.json", "{\"name\": \"sdk\"}")]);
        let project = Project::find(dir.path().join("vendor/sdk")).unwrap();
        assert_eq!(project.output(), dir.path().canonicalize().unwrap().join("dist/freeze.wasm"));
    }
}

#[test]
fn a_wrong_manifest_is_named_with_its_fault() {
    for (from, to, fault) in [
        ("preflight", "prefligth", "use one of preflight, annotation, quarantine, driver"),
        ("preflight", "driver", "only the Rust SDK"),
        ("kind", "knid", "unknown field `knid`"),
        ("name", "title", "has no `name`"),
        ("freeze", "..", "must begin with a letter"),
        ("'freeze'", "freeze", "line 2"),
        ("haulout", "other", "haulout plugin new"),
    ] {
        let dir = folder(&[("pyproject.toml", &PYPROJECT.replace(from, to))]);
        let error = format!("{:#}", Project::find(dir.path()).unwrap_err());
        assert!(error.contains(fault) && error.contains("pyproject.toml"), "{error}");
    }
}

#[test]
fn only_a_change_to_a_source_makes_the_output_stale() {
    let manifest = format!("{PYPROJECT}wit = '../wit'\nsdk = '../sdk'");
    let dir = folder(&[("p/pyproject.toml", &manifest), ("wit/a.wit", ""), ("sdk/a.py", "")]);
    let project = Project::find(dir.path().join("p")).unwrap();
    assert!(!project.is_fresh());

    for (path, is_source) in [
        ("p/cases/a.yaml", false),
        ("p/README.md", false),
        ("p/.venv/a.py", false),
        ("sdk/__pycache__/a.pyc", false),
        ("p/plugin.py", true),
        ("p/rules/cases/a.py", true),
        ("wit/a.wit", true),
        ("sdk/a.py", true),
    ] {
        pretend_to_build(&project);
        write(&dir, path, "changed");
        assert_eq!(project.is_fresh(), !is_source, "{path}");
    }
    let in_project = |path| project.dir().join(path);
    pretend_to_build(&project);
    fs::rename(in_project("rules"), in_project("old")).unwrap();
    assert!(!project.is_fresh());
    pretend_to_build(&project);
    fs::remove_file(in_project("plugin.py")).unwrap();
    assert!(!project.is_fresh());
}

fn pretend_to_build(project: &Project) {
    crate::install(b"", &project.output()).unwrap();
    crate::install(project.fingerprint().unwrap().as_bytes(), &project.stamp()).unwrap();
    assert!(project.is_fresh());
}
