//! Components that the tests load.

macro_rules! component {
    ($package:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $package, ".wasm"))
    };
}

/// The label that chooses a probe's act when its settings do not.
pub const ACT_LABEL: &str = "test.haulout.dev/act";

/// A preflight check whose act is the setting `act`, or else the node's [`ACT_LABEL`], or else
/// `pass`. An unknown setting or act is refused as invalid settings.
///
/// | Act | What it does | Settings, with defaults |
/// |---|---|---|
/// | `pass`, `fail` | Gives that verdict | `message` |
/// | `wait` | Gives that verdict | `message`, `millis` (none) |
/// | `error` | Returns an error | `message` |
/// | `nothing` | Returns no finding | |
/// | `count` | Reports how many calls this instance has had | |
/// | `loop` | Spins for ever | |
/// | `sleep` | Waits on a WASI clock | `millis` (an hour) |
/// | `trap` | Traps, after logging `message` as an error if there is one | `message` |
/// | `recurse` | Overflows the stack | |
/// | `allocate` | Takes memory and frees it | `bytes` (without end) |
/// | `leak` | Takes memory and keeps it | `bytes` (1Mi) |
/// | `huge` | Answers with a long message | `bytes` (8Mi) |
/// | `flood` | Logs for ever | `message` |
/// | `log`, `print` | Writes to the log, or to standard output | `message`, `times` (1) |
/// | `wasi` | Reports what WASI offers, as JSON | |
/// | `hoard` | Keeps WASI pollables | `times` (without end) |
/// | `random` | Asks WASI for random bytes | `bytes` (16) |
/// | `loop-in-configure`, `read-in-configure` | Spins, or uses `target`, while configured | |
/// | `sleep-in-configure` | Logs `falling asleep` while configured, and waits an hour | |
///
/// These acts use an import and pass, with what they got as the message. An error that the host
/// lets them see is swallowed, and reported as `error: …`.
///
/// | Act | Message | Settings, with defaults |
/// |---|---|---|
/// | `pods` | `namespace/name,…` | |
/// | `departing-nodes` | `name,…` | |
/// | `storage` | `backend:volumes,…`, with the number of volumes in each view | |
/// | `node-object`, `pod-objects` | The object, or an array | |
/// | `get` | The object, or `null` | `kubernetes`: `apiVersion` (v1), `resource` (configmaps), `namespace`, `name` (probe) |
/// | `list` | `{items, next}` | `kubernetes`: as above, and `labelSelector`, `fieldSelector`, `limit`, `cursor` |
/// | `http` | `{status, headers, body}` | `http`: `endpoint` (api), `path`, `query` and `headers` as pairs, `body` (makes it a POST) |
/// | `read-file`, `list-files` | The text, or `name,…` | `files`: `directory` (data), `path` |
pub const PROBE: &[u8] = component!("test-probe");

/// An annotation policy whose act for each subject is the setting `act`, or else that subject's
/// [`ACT_LABEL`], or else `proceed`. The label `test.haulout.dev/order` gives a subject's order.
///
/// | Act | What it does | Settings |
/// |---|---|---|
/// | `proceed` | Rules so | |
/// | `waive` | Rules `proceed`, with every waiver | |
/// | `skip` | Rules so | `message` |
/// | `wait` | Rules so | `message`, `millis` |
/// | `block` | Rules so, with the reason `ProbeBlocked` | `message` |
/// | `move` | Rules `move-to`, with `message` as the target | `message` |
/// | `omit` | Leaves the subject's ruling out | |
/// | `error` | Returns an error | `message` |
/// | `loop`, `trap` | Spins for ever, or traps | |
pub const POLICY_PROBE: &[u8] = component!("test-policy-probe");

/// A driver with every interface but `placement`. Its pods are those in `default` labelled
/// `app=store`. A task is done at once, and its message is the function's name and arguments.
///
/// | Setting | Meaning |
/// |---|---|
/// | `members` | The nodes that have a member, whose id is `m-NODE` |
/// | `volumes`, `doubt` | How many volumes there are, each on up to three members; a reading's doubt |
/// | `objection` | Its check `ProbeContent` waits, with this message |
/// | `paused`, `cursorBytes` | Every task answers `paused`, or with a cursor of this size |
/// | `everyPod` | It names its pods by no label |
/// | `storageCluster` | Refused if its name is `wrong` |
/// | `act` | Done at the start of every call. Its report is a task's message, and its error a failure |
///
/// | Act | What it does |
/// |---|---|
/// | `{fail: MESSAGE}`, `trap` | Fails, or traps |
/// | `pods` | Counts the pods of `target` |
/// | `{post: PATH}` | Calls the endpoint `api`, and reports the status |
/// | `{create: …}`, `{patch: …}`, `{delete: …}` | Writes, given `apiVersion` (v1), `resource`, `namespace`, `name`, `uid` and `body` |
pub const DRIVER_PROBE: &[u8] = component!("test-driver-probe");

/// A driver that keeps its contract but for the setting `flaw`, whose values its source lists.
pub const CONTRACT_PROBE: &[u8] = component!("test-contract-probe");

/// The example check in `examples/plugins/change-freeze`.
pub const CHANGE_FREEZE: &[u8] = component!("change-freeze");

/// The example driver in `examples/plugins/paperstore`.
pub const PAPERSTORE: &[u8] = component!("paperstore");

/// The example check in `examples/plugins/tickets`.
pub const TICKETS: &[u8] = component!("tickets");

/// The smallest core module.
pub const CORE_MODULE: &[u8] = b"\0asm\x01\0\0\0";

/// The smallest component, which is of no plugin's world.
pub const WRONG_WORLD: &[u8] = b"\0asm\x0d\0\x01\0";
