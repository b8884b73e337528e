//! Lets in the clients that give a socket's path as their `:authority`.
//!
//! Python's grpcio does, and so NVSentinel's GPU monitor. `h2` resets such a call before any of our
//! code sees it, so the value is overwritten on its way in. Nothing reads it. Its length is kept,
//! and with that the size of the header table that both ends track.

use std::{io, mem, ops::Range};

use bytes::BytesMut;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::UnixStream,
};
use tokio_util::{
    codec::{Decoder, FramedRead},
    io::StreamReader,
};

const PREFACE_BYTES: usize = 24;
const HEAD_BYTES: usize = 9;
/// The protocol's default, which the server does not raise.
const MAX_PAYLOAD_BYTES: usize = 16_384;
const HEADERS: u8 = 1;
const PADDED: u8 = 0x08;
const PRIORITY: u8 = 0x20;

/// The same connection, on which any `:authority` that is sent as plain text is valid.
pub fn accepting_any_authority(stream: UnixStream) -> impl AsyncRead + AsyncWrite + Unpin + Send {
    let (reader, writer) = stream.into_split();
    tokio::io::join(StreamReader::new(FramedRead::new(reader, Frames::default())), writer)
}

/// Cuts what a client sends into its preface and its frames (RFC 9113).
#[derive(Default)]
pub(crate) struct Frames {
    is_past_preface: bool,
}

impl Decoder for Frames {
    type Item = BytesMut;
    type Error = io::Error;

    fn decode(&mut self, unread: &mut BytesMut) -> io::Result<Option<BytesMut>> {
        let length = match unread[..] {
            _ if !self.is_past_preface => PREFACE_BYTES,
            [a, b, c, ..] => {
                HEAD_BYTES + [a, b, c].iter().fold(0, |n, &it| n << 8 | usize::from(it))
            }
            _ => return Ok(None),
        };
        if length > HEAD_BYTES + MAX_PAYLOAD_BYTES {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "an HTTP/2 frame is too large"));
        }
        if unread.len() < length {
            return Ok(None);
        }
        let mut frame = unread.split_to(length);
        if mem::replace(&mut self.is_past_preface, true)
            && let Some(value) = authority_in(&frame)
        {
            frame[value].fill(b'x');
        }
        Ok(Some(frame))
    }
}

/// Where a frame spells out the value of `:authority` (RFC 7541, section 6).
fn authority_in(frame: &[u8]) -> Option<Range<usize>> {
    let &[_, _, _, HEADERS, flags, ..] = frame else { return None };
    let skipped = usize::from(flags & PADDED != 0) + 5 * usize::from(flags & PRIORITY != 0);
    let mut fields = Fields { frame, at: HEAD_BYTES + skipped };
    loop {
        let (prefix_bits, has_value) = match frame.get(fields.at)? {
            0x80.. => (7, false),
            0x40.. => (6, true),
            0x20.. => (5, false),
            _ => (4, true),
        };
        let is_authority = match fields.integer(prefix_bits)? {
            _ if !has_value => continue,
            0 => &frame[fields.string()?.0] == b":authority",
            index => index == 1,
        };
        let (value, is_compressed) = fields.string()?;
        if is_authority {
            return (!is_compressed).then_some(value);
        }
    }
}

/// A place in a header block. A read past the frame's end gives nothing.
struct Fields<'a> {
    frame: &'a [u8],
    at: usize,
}

impl Fields<'_> {
    fn byte(&mut self) -> Option<usize> {
        self.at += 1;
        self.frame.get(self.at - 1).copied().map(usize::from)
    }

    /// No length or index within one frame needs more than three further bytes.
    fn integer(&mut self, prefix_bits: u32) -> Option<usize> {
        let mask = (1 << prefix_bits) - 1;
        let mut value = self.byte()? & mask;
        if value < mask {
            return Some(value);
        }
        for shift in [0, 7, 14] {
            let byte = self.byte()?;
            value += (byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    /// Where its bytes are, and whether they are Huffman-coded.
    fn string(&mut self) -> Option<(Range<usize>, bool)> {
        let is_compressed = *self.frame.get(self.at)? >= 0x80;
        let length = self.integer(7)?;
        self.at += length;
        (self.at <= self.frame.len()).then_some((self.at - length..self.at, is_compressed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

    /// The payload of a frame, after it has arrived a byte at a time.
    fn passed(kind: u8, flags: u8, payload: &[u8]) -> Vec<u8> {
        let [high, low] = u16::try_from(payload.len()).unwrap().to_be_bytes();
        let before = [PREFACE, &[0, high, low, kind, flags, 0, 0, 0, 1]].concat();
        let (mut frames, mut unread, mut all) = (Frames::default(), BytesMut::new(), Vec::new());
        for byte in before.iter().chain(payload) {
            unread.extend([byte]);
            all.extend(frames.decode(&mut unread).unwrap().unwrap_or_default());
        }
        all.strip_prefix(&before[..]).unwrap().to_vec()
    }

    #[test]
    fn the_authority_is_overwritten_however_it_is_named_and_nothing_else_is() {
        let long = [&b"\x04\x7f\x01"[..], &[b'/'; 128], b"\x01"].concat();
        for (flags, before) in [
            (0, &b"\x40\x05:path\x02/%\x83\x40\x0a:authority"[..]),
            (0, b"\x3f\xe1\x1f\x41"),
            (0, &long),
            (PADDED | PRIORITY, b"\x00\x01\x01\x01\x01\x01\x11"),
        ] {
            let with = |value: &[u8]| [before, b"\x05", value, b"\x00\x01k\x03%2F"].concat();
            assert_eq!(passed(HEADERS, flags, &with(b"a%2Fb")), with(b"xxxxx"));
            assert_eq!(passed(0, flags, &with(b"a%2Fb")), with(b"a%2Fb"));
        }
    }

    #[test]
    fn what_is_compressed_or_malformed_is_left_to_the_server() {
        for payload in
            [&b"\x41\x82ab"[..], b"\x41\x05ab", b"\x41\x7f\xff\xff\xff\xff", b"\x00", b""]
        {
            assert_eq!(passed(HEADERS, 0, payload), payload);
            assert_eq!(passed(HEADERS, PADDED | PRIORITY, payload), payload);
        }
        let mut frames = Frames { is_past_preface: true };
        assert!(frames.decode(&mut BytesMut::from(&b"\x00\x40\x01"[..])).is_err());
    }
}
