//! What loads when keys are set, signed by the real cosign.

use std::fs;

use haulout_lab::eventually;
use haulout_test_guests::{CHANGE_FREEZE, PROBE, WRONG_WORLD};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    cosign::{Cosign, Signer},
    mock::Mock,
    registry::Registry,
    rig::*,
};
use crate::support::{
    shell::{file_with, haulout, offline, run},
    steps::*,
};

const UNVERIFIED: &str = "was signed with another key, or was changed after it was signed";
const OTHER_SUBJECT: &str = "has a signature that was made for something else";

#[tokio::test]
async fn only_what_a_trusted_key_signed_is_pulled_and_the_cache_is_no_way_round() {
    let (site, mut registry, ours, theirs) =
        tokio::join!(site(), Registry::start(), Signer::new(), Signer::new());
    store_login(&site, &registry.host, PASSWORD).await;
    let mut entries = Vec::new();
    let mut publish = async |name: &str, component| {
        entries.push(registry.entry(name, &format!("{name}:1")));
        registry.push(component, &format!("{name}:1")).await
    };
    for (cosign, version, ending) in [(Cosign::V2, "v2", ".sig"), (Cosign::V3, "v3", "")] {
        let (signed, foreign) = (format!("signed-{version}"), format!("foreign-{version}"));
        let digest = publish(&signed, PROBE).await;
        ours.sign(cosign, &registry, &format!("{signed}@{digest}")).await;
        theirs.sign(cosign, &registry, &format!("{signed}@{digest}")).await;
        publish(&foreign, PROBE).await;
        theirs.sign(cosign, &registry, &format!("{foreign}@{digest}")).await;

        // Another component, with the good one's signatures copied to where its own would be.
        let tampered = format!("tampered-{version}");
        let other = publish(&tampered, CHANGE_FREEZE).await;
        let [from, to] = [digest, other].map(|digest| digest.replace(':', "-") + ending);
        let (copy, host) = ("cp --from-ca-file=ca.pem --to-ca-file=ca.pem", &registry.host);
        registry.oras(&format!("{copy} {host}/{signed}:{from} {host}/{tampered}:{to}")).await;
    }
    publish("unsigned", PROBE).await;
    let digest = publish("attested", PROBE).await;
    ours.attest(&registry, &format!("attested@{digest}")).await;

    site.write_config(&config(&entries)).await;
    let key = fs::read_to_string(ours.path("cosign.pub")).unwrap();
    let mut running = operator(&site, &["--signature-key", &key]).await;
    for version in ["v2", "v3"] {
        runs(&site, &format!("signed-{version}"), PROBE).await;
        is_broken(&site, &format!("foreign-{version}"), UNVERIFIED).await;
        is_broken(&site, &format!("tampered-{version}"), OTHER_SUBJECT).await;
    }
    is_broken(&site, "attested", OTHER_SUBJECT).await;
    is_broken(&site, "unsigned", "it is not signed; sign it with `cosign sign --key`").await;
    haulout(&site, "plan n1")
        .await
        .exits(1)
        .prints(&["signed-v3 no told to wait", "is not signed"]);

    // A release is pushed first, and signed afterwards.
    site.configure(&config(&[registry.entry("signed-v3", "signed-v3:1")])).await;
    let digest = registry.push(CHANGE_FREEZE, "signed-v3:1").await;
    keeps(&site, "signed-v3", PROBE, "is not signed").await;
    ours.sign(Cosign::V3, &registry, &format!("signed-v3@{digest}")).await;
    runs(&site, "signed-v3", CHANGE_FREEZE).await;
    let (file, good) = eventually("it alone to be cached", async || {
        let [file] = cached(&site).try_into().ok()?;
        let bytes = fs::read(&file).ok().filter(|bytes| bytes.ends_with(CHANGE_FREEZE))?;
        Some((file, bytes))
    })
    .await;

    registry.stop().await;
    let swapped = [&good[..good.len() - CHANGE_FREEZE.len()], PROBE].concat();
    for (signer, bytes, says) in [
        (&theirs, &good, "be reached"),
        (&ours, &good, FREEZE_SAYS),
        (&ours, &swapped, "be reached"),
    ] {
        running.end_with(Signal::TERM).await;
        fs::write(&file, bytes).unwrap();
        running = operator(&site, &["--signature-key", &signer.path("cosign.pub")]).await;
        answers(&site, "signed-v3", says).await;
    }
}

/// The real registry here is too old for that API, so cosign's bundle is copied to the mock.
#[tokio::test]
async fn a_bundle_is_found_through_the_referrers_api() {
    let (registry, mock, signer) = tokio::join!(Registry::start(), Mock::start(), Signer::new());
    let digest = registry.push(PROBE, "check:1").await;
    signer.sign(Cosign::V3, &registry, &format!("check@{digest}")).await;
    let fetch = async |kind: &str, version: &str| {
        registry.oras(&format!("{kind} fetch --output - ~/check{version}")).await
    };
    let parse = |json: &str| serde_json::from_str::<Value>(json).unwrap();
    let mut index = parse(&fetch("manifest", &format!(":{}", digest.replace(':', "-"))).await);
    let referrer = index["manifests"][0]["digest"].as_str().unwrap().to_owned();
    let manifest = fetch("manifest", &format!("@{referrer}")).await;
    let bundle = parse(&manifest)["layers"][0]["digest"].as_str().unwrap().to_owned();
    for key in ["artifactType", "annotations"] {
        index["manifests"][0][key] = parse(&manifest)[key].clone();
    }
    let files = [
        ("manifests/stable".into(), fetch("manifest", ":1").await.into()),
        (format!("blobs/sha256:{}", sha256(PROBE)), PROBE.into()),
        (format!("manifests/{referrer}"), manifest.into()),
        (format!("blobs/{bundle}"), fetch("blob", &format!("@{bundle}")).await.into()),
    ];
    mock.shelf.lock().files.extend(files);

    let site = site().await;
    store_login(&site, &mock.host, PASSWORD).await;
    site.write_config(&config(&[mock.entry("vendor", ":stable", "1m")])).await;
    let _operator = operator(&site, &["--signature-key", &signer.path("cosign.pub")]).await;
    is_broken(&site, "vendor", "is not signed").await;
    assert!(!mock.shelf.lock().fetched.iter().any(|path| path.starts_with("blobs/")));
    mock.shelf.lock().files.insert(format!("referrers/{digest}"), index.to_string().into());
    runs(&site, "vendor", PROBE).await;
}

#[tokio::test]
async fn files_and_config_maps_need_a_signature_beside_them() {
    let (site, ours, second, theirs) =
        tokio::join!(site(), Signer::new(), Signer::p384(), Signer::new());
    let bare = ours.sign_blob(Cosign::V2, "--output-signature", PROBE).await;
    let bundle = ours.sign_blob(Cosign::V3, "--bundle", PROBE).await;
    let files = [
        ("bare.wasm", PROBE, ".sig", bare.clone()),
        ("bundle.wasm", PROBE, ".sigstore.json", bundle.clone()),
        (
            "old.wasm",
            PROBE,
            ".sigstore.json",
            second.sign_blob(Cosign::V2, "--bundle", PROBE).await,
        ),
        (
            "new.wasm",
            PROBE,
            ".sigstore.json",
            second.sign_blob(Cosign::V3, "--bundle", PROBE).await,
        ),
        ("foreign.wasm", PROBE, ".sig", theirs.sign_blob(Cosign::V3, "--bundle", PROBE).await),
        ("tampered.wasm", CHANGE_FREEZE, ".sigstore.json", bundle.clone()),
        ("garbled.wasm", PROBE, ".sig", b"<html>".into()),
    ];
    for (name, component, ending, signature) in files {
        drop_file(&site, name, component);
        drop_file(&site, &format!("{name}{ending}"), &signature);
    }
    // The compiler would refuse this one in other words.
    drop_file(&site, "unsigned.wasm", WRONG_WORLD);
    put_config_map(&site, "plain", "plain.wasm", PROBE, true).await;
    fs::write(site.dir().join("packed.wasm.gz"), gzip(PROBE)).unwrap();
    fs::write(site.dir().join("packed.wasm.sig"), &bare).unwrap();
    let line = format!("plugin configmap {}/packed.wasm.gz", site.dir().display());
    site.apply(&haulout(&site, &line).await.exits(0).out).await;

    let keys = [&ours, &second].map(|key| format!("--signature-key={}", key.path("cosign.pub")));
    let _operator = operator(&site, &[&keys[0], &keys[1]]).await;
    for name in ["bare", "bundle", "old", "new", "packed"] {
        runs(&site, name, PROBE).await;
    }
    is_broken(&site, "foreign", UNVERIFIED).await;
    is_broken(&site, "tampered", UNVERIFIED).await;
    is_broken(&site, "garbled", "has a signature in no form that cosign writes").await;
    is_broken(&site, "plain", "beside it as plain.wasm.sigstore.json or plain.wasm.sig").await;
    answers(&site, "unsigned", "file:unsigned.wasm is not signed; run `cosign sign-blob").await;

    let bundled = haulout(&site, "plugin list -o json").await.json()[0].clone();
    assert_eq!([&bundled["source"], &bundled["state"]], ["builtin:control-plane", "Ready"]);

    drop_file(&site, "bare.wasm", CHANGE_FREEZE);
    keeps(&site, "bare", PROBE, UNVERIFIED).await;
    let signature = ours.sign_blob(Cosign::V2, "--output-signature", CHANGE_FREEZE).await;
    drop_file(&site, "bare.wasm.sig", &signature);
    runs(&site, "bare", CHANGE_FREEZE).await;
}

#[tokio::test]
async fn what_is_not_a_public_key_is_refused_without_being_quoted() {
    let (signer, config) = (Signer::new().await, file_with(json!({}).to_string()));
    let private = fs::read_to_string(signer.path("cosign.key")).unwrap();
    let ed25519 = rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap().public_key_pem();
    for (key, words) in [
        (&*private, "that is a private key; give the public one"),
        (&ed25519, "only ECDSA P-256, ECDSA P-384 and RSA keys work"),
        ("-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----", "expected PEM text"),
        ("/dev/null", "expected PEM text"),
        ("", "cannot read that file"),
    ] {
        let mut check = offline(&["config", "check", "--signature-key", key]);
        let ended = run(check.arg(config.path())).await.exits(2);
        ended.complains(&["--signature-key number 1: ", words]);
        assert!(!ended.err.contains(private.lines().nth(1).unwrap()));
    }
}
