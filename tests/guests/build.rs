//! Builds the components that this crate embeds.

fn main() -> anyhow::Result<()> {
    haulout_guest_build::embed(&[
        "test-probe",
        "test-policy-probe",
        "test-driver-probe",
        "test-contract-probe",
        "change-freeze",
        "paperstore",
        "tickets",
    ])
}
