//! From bytes to compiled code, and every way in which that can go wrong.

use std::{fs, io::Write, os::unix::fs::symlink, process::Command};

use flate2::{Compression, write::GzEncoder};
use haulout_api::config::Limits;
use haulout_runtime::{
    Ability, Artifact, Compiled, Fault, Kind, LoadError, MAX_COMPONENT_BYTES, Options, Sandbox, wit,
};
use haulout_test_guests::{CORE_MODULE, POLICY_PROBE, PROBE, WRONG_WORLD};
use sha2::{Digest, Sha256};

use crate::support::{assert_mentions, compile};

fn artifact(bytes: &[u8]) -> Result<Artifact, LoadError> {
    Artifact::new(bytes.to_vec().into())
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

async fn load(bytes: &[u8], options: Options) -> Result<Compiled, LoadError> {
    Sandbox::new(options).unwrap().compile(&artifact(bytes)?).await
}

async fn refusal_of(component_body: &str) -> LoadError {
    let bytes = wat::parse_str(format!("(component {component_body})")).unwrap();
    load(&bytes, Options::default()).await.unwrap_err()
}

/// Exports with a preflight plugin's names and the wrong types, over a module with these fields.
fn lookalike(fields: &str) -> String {
    format!(
        r#"(core module $m {fields} (func (export "f")))
           (core instance $i (instantiate $m))
           (func $f (canon lift (core func $i "f")))
           (instance $lifecycle (export "describe" (func $f)) (export "configure" (func $f)))
           (instance $preflight (export "check" (func $f)))
           (export "haulout:plugin/lifecycle@0.1.0" (instance $lifecycle))
           (export "haulout:plugin/preflight@0.1.0" (instance $preflight))"#
    )
}

#[tokio::test]
async fn a_component_shows_its_kind_and_describes_itself() {
    let probe = compile(PROBE, Options::default()).await;
    assert_eq!(probe.kind(), Kind::Preflight);
    assert_eq!(probe.descriptor().name, "probe");
    assert_eq!(probe.descriptor().needs, [wit::Need::Log]);
    assert_eq!(probe.digest(), format!("{:x}", Sha256::digest(PROBE)));

    let policy = compile(POLICY_PROBE, Options::default()).await;
    assert_eq!(policy.kind().to_string(), "annotation");
}

#[test]
fn gzip_changes_no_digest_and_either_one_is_a_pin() {
    let packed = gzip(PROBE);
    let (plain, unpacked) = (artifact(PROBE).unwrap(), artifact(&packed).unwrap());
    let gzip_pin = format!("{:X}", Sha256::digest(&packed));

    assert_eq!((unpacked.digest(), unpacked.len()), (plain.digest(), PROBE.len()));
    assert!(unpacked.matches_pin(plain.digest()) && unpacked.matches_pin(&gzip_pin));
    assert!(!plain.matches_pin(&gzip_pin) && !plain.matches_pin(""));
}

#[test]
fn accidents_are_told_apart() {
    let packed = gzip(PROBE);
    for (bytes, error) in [
        (&b""[..], LoadError::Empty),
        (&gzip(b""), LoadError::Empty),
        (&PROBE[..3], LoadError::Truncated),
        (&PROBE[..6], LoadError::Truncated),
        (&PROBE[..9], LoadError::Truncated),
        (&PROBE[..PROBE.len() / 2], LoadError::Truncated),
        (&PROBE[..PROBE.len() - 1], LoadError::Truncated),
        (&packed[..4], LoadError::Truncated),
        (&packed[..packed.len() / 2], LoadError::Truncated),
        (&packed[..packed.len() - 1], LoadError::Truncated),
        (b"plugins: []\n", LoadError::NotWasm),
        (&gzip(&packed), LoadError::NotWasm),
        (CORE_MODULE, LoadError::CoreModule),
    ] {
        assert_eq!(artifact(bytes).unwrap_err(), error, "{} bytes", bytes.len());
    }

    let mut damaged = packed.clone();
    damaged[packed.len() - 6] ^= 0xff;
    assert!(matches!(artifact(&damaged), Err(LoadError::Gzip(_))));
}

#[test]
fn the_size_limit_counts_inflated_bytes() {
    let padded = |size: usize| {
        // One custom section, whose length takes four bytes.
        let length = size - WRONG_WORLD.len() - 5;
        let digit = |shift: usize| u8::try_from(length >> shift & 0x7f).unwrap();
        let header = [0, digit(0) | 0x80, digit(7) | 0x80, digit(14) | 0x80, digit(21)];
        let mut bytes = vec![0; size];
        bytes[..WRONG_WORLD.len() + 5].copy_from_slice(&[WRONG_WORLD, &header].concat());
        bytes
    };
    assert_eq!(artifact(&padded(MAX_COMPONENT_BYTES - 1)).unwrap().len(), MAX_COMPONENT_BYTES - 1);
    assert_eq!(artifact(&padded(MAX_COMPONENT_BYTES)).unwrap_err(), LoadError::TooLarge);

    // Inflating as far as the stray bytes at the end would give another error.
    let bomb = [gzip(&vec![0; 1 << 20]).repeat(1024), b"stray bytes".to_vec()].concat();
    assert_eq!(artifact(&bomb).unwrap_err(), LoadError::TooLarge);
}

#[test]
fn only_regular_files_of_a_fit_size_are_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("real"), PROBE).unwrap();
    symlink("real", path("link")).unwrap();
    fs::File::create(path("sparse")).unwrap().set_len(1 << 32).unwrap();
    assert!(Command::new("mkfifo").arg(path("pipe")).status().unwrap().success());

    assert_eq!(Artifact::read(&path("link")).unwrap().len(), PROBE.len());
    assert_eq!(Artifact::read(&path("sparse")).unwrap_err(), LoadError::TooLarge);
    assert_eq!(Artifact::read(&path("pipe")).unwrap_err(), LoadError::NotAFile);
    assert_eq!(Artifact::read(folder.path()).unwrap_err(), LoadError::NotAFile);
    assert!(matches!(Artifact::read(&path("absent")), Err(LoadError::Unreadable(_))));
}

#[tokio::test]
async fn a_component_of_another_world_is_refused_with_the_reason() {
    let exporting = |names: &[&str]| {
        let export = |name| format!(r#"(export "haulout:plugin/{name}" (instance $empty))"#);
        format!("(instance $empty) {}", names.iter().map(export).collect::<Vec<_>>().join(" "))
    };
    assert_eq!(load(WRONG_WORLD, Options::default()).await.unwrap_err(), LoadError::NoKind);
    assert_eq!(
        refusal_of(&exporting(&["preflight@0.1.0", "annotation@0.1.0"])).await,
        LoadError::TwoKinds("preflight", "annotation")
    );
    assert_eq!(
        refusal_of(&exporting(&["preflight@0.1.0", "power@0.1.0"])).await,
        LoadError::TwoKinds("preflight", "power")
    );
    assert_eq!(
        refusal_of(&exporting(&["power@0.1.0"])).await,
        LoadError::NoInventory(Ability::Power)
    );
    assert_eq!(
        refusal_of(&exporting(&["preflight@0.2.0"])).await,
        LoadError::Version("haulout:plugin/preflight@0.2.0".into())
    );
    for incomplete in [exporting(&["preflight@0.1.0"]), lookalike("")] {
        let error = refusal_of(&incomplete).await;
        assert!(matches!(error, LoadError::Mismatch(_)), "{error}");
    }
    for name in ["wasi:http/outgoing-handler@0.2.0", "wasi:cli/stdout@0.3.0", "shell"] {
        let import = format!(r#"(import "{name}" (instance (export "run" (func))))"#);
        let error = refusal_of(&(import + &lookalike(""))).await;
        assert_eq!(error, LoadError::UnknownImport(name.into()));
    }
}

#[tokio::test]
async fn a_component_that_does_not_validate_is_refused() {
    let error = refusal_of("(core module (func (result i32)))").await;
    assert!(matches!(error, LoadError::Invalid(_)), "{error}");
    assert_mentions(error, "type mismatch");
}

#[tokio::test]
async fn instantiation_is_under_the_limits() {
    let out_of_memory = LoadError::Describe(Fault::Memory(Limits::default().memory));
    // 40 MiB each, so any one alone would fit.
    for fields in ["(memory 640) (memory 640)", "(memory 640) (table 5242880 funcref)"] {
        assert_eq!(refusal_of(&lookalike(fields)).await, out_of_memory, "{fields}");
    }
    assert_mentions(
        refusal_of(&lookalike(&"(memory 0)".repeat(17))).await,
        "memory count too high",
    );

    let error = refusal_of(&lookalike("(func $spin (loop (br 0))) (start $spin)")).await;
    assert!(matches!(error, LoadError::Describe(Fault::StartTimeout(_))), "{error}");
}

#[tokio::test]
async fn one_digest_is_compiled_once() {
    let sandbox = Sandbox::new(Options::default()).unwrap();
    let (plain, packed) = (artifact(POLICY_PROBE).unwrap(), artifact(&gzip(POLICY_PROBE)).unwrap());
    // The caller who starts the work gives up at once.
    assert!(futures::FutureExt::now_or_never(sandbox.compile(&plain)).is_none());

    let (first, second) =
        tokio::try_join!(sandbox.compile(&plain), sandbox.compile(&packed)).unwrap();
    let later = sandbox.compile(&plain).await.unwrap();
    assert!(std::ptr::eq(first.descriptor(), second.descriptor()));
    assert!(std::ptr::eq(first.descriptor(), later.descriptor()));

    drop((first, second, later));
    assert_eq!(sandbox.compile(&plain).await.unwrap().kind(), Kind::Annotation);
}

#[tokio::test]
async fn the_cache_is_filled_and_can_be_done_without() {
    let folder = tempfile::tempdir().unwrap();
    let cached_in =
        |name| Options { cache_dir: Some(folder.path().join(name)), ..Options::default() };
    load(POLICY_PROBE, cached_in("cache")).await.unwrap();
    assert_ne!(fs::read_dir(folder.path().join("cache/compiled/modules")).unwrap().count(), 0);

    fs::write(folder.path().join("file"), "").unwrap();
    assert_eq!(load(POLICY_PROBE, cached_in("file")).await.unwrap().kind(), Kind::Annotation);
}
