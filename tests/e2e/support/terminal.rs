//! Running `haulout` on a terminal, and reading its screen.

use std::{fs::File, io::Read, num::NonZeroU16, sync::Arc, thread};

use haulout_lab::{eventually, until};
use parking_lot::Mutex;
use rustix::{
    fs::{Mode, OFlags, open},
    pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt},
    termios::{Winsize, tcsetwinsize},
};
use tokio::process::{Child, Command};

pub const ROWS: u16 = 24;
const COLUMNS: u16 = 100;

pub struct Terminal {
    child: Child,
    emulator: Arc<Mutex<vt100::Parser>>,
    reader: thread::JoinHandle<()>,
}

impl Terminal {
    pub fn start(mut command: Command) -> Self {
        let ours = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&ours).and_then(|()| unlockpt(&ours)).unwrap();
        let size = Winsize { ws_row: ROWS, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 };
        tcsetwinsize(&ours, size).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let theirs = open(ptsname(&ours, []).unwrap(), flags, Mode::empty()).unwrap();
        command.env("TERM", "xterm").env_remove("NO_COLOR");
        let child = command.stdout(theirs.try_clone().unwrap()).stderr(theirs).spawn().unwrap();

        let [rows, columns] = [ROWS, COLUMNS].map(|it| NonZeroU16::new(it).unwrap());
        let emulator = Arc::new(Mutex::new(vt100::Parser::new(rows, columns, 0)));
        let (mut ours, fed) = (File::from(ours), Arc::clone(&emulator));
        let reader = thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = ours.read(&mut chunk) {
                fed.lock().process(&chunk[..length]);
            }
        });
        Self { child, emulator, reader }
    }

    /// What is on the screen, in which any run of spaces counts as one.
    pub fn screen(&self) -> String {
        let squeeze = |row: String| row.split_whitespace().collect::<Vec<_>>().join(" ");
        let rows: Vec<_> = self.emulator.lock().screen().rows(0, COLUMNS).map(squeeze).collect();
        rows.join("\n").trim_end().into()
    }

    /// Waits until the screen has all of `parts` at once, and returns it.
    pub async fn shows(&self, parts: &[&str]) -> String {
        let has_all = |screen: &String| parts.iter().all(|part| screen.contains(part));
        until(&parts.join(", "), async || self.screen(), has_all).await
    }

    /// Waits for the command to end with this code, and returns what it leaves on the screen.
    pub async fn exits(mut self, code: i32) -> String {
        let status = eventually("the command to end", async || {
            let status = self.child.try_wait().unwrap().filter(|_| self.reader.is_finished());
            status.ok_or_else(|| self.screen())
        })
        .await;
        assert_eq!(status.code(), Some(code), "{}", self.screen());
        self.screen()
    }
}
