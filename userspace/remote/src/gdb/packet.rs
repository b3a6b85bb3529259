//! The protocol's framing.

use std::io::{self, BufRead};

/// Of a packet's contents, in either direction.
pub(super) const MAX_PACKET_BYTES: usize = 128 << 10;
const ESCAPE: u8 = b'}';
const CTRL_C: u8 = 3;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Input {
    /// With its escapes undone.
    Packet {
        contents: Vec<u8>,
        is_intact: bool,
    },
    Oversized,
    Interrupt,
    /// The client wants the last packet again.
    Repeat,
    /// A byte that belongs to no packet.
    Noise,
}

pub(super) fn read(source: &mut impl BufRead) -> io::Result<Input> {
    let mut next = || {
        let mut byte = [0];
        source.read_exact(&mut byte).map(|()| byte[0])
    };
    loop {
        match next()? {
            b'$' => break,
            b'+' => {}
            b'-' => return Ok(Input::Repeat),
            CTRL_C => return Ok(Input::Interrupt),
            _ => return Ok(Input::Noise),
        }
    }
    let (mut contents, mut sum, mut is_escaped) = (Vec::new(), 0u8, false);
    loop {
        let byte = next()?;
        if byte == b'#' {
            break;
        }
        sum = sum.wrapping_add(byte);
        match std::mem::take(&mut is_escaped) {
            _ if contents.len() > MAX_PACKET_BYTES => {}
            true => contents.push(byte ^ 0x20),
            false if byte == ESCAPE => is_escaped = true,
            false => contents.push(byte),
        }
    }
    let is_intact = hex::decode([next()?, next()?]).is_ok_and(|stated| stated == [sum]);
    Ok(match contents.len() > MAX_PACKET_BYTES {
        true => Input::Oversized,
        false => Input::Packet { contents, is_intact },
    })
}

pub(super) fn frame(contents: &[u8]) -> Vec<u8> {
    let mut framed = Vec::with_capacity(contents.len() + 16);
    framed.push(b'$');
    for byte in contents {
        match byte {
            b'$' | b'#' | b'*' | &ESCAPE => framed.extend([ESCAPE, byte ^ 0x20]),
            _ => framed.push(*byte),
        }
    }
    let sum = framed[1..].iter().fold(0u8, |sum, byte| sum.wrapping_add(*byte));
    framed.extend(format!("#{sum:02x}").bytes());
    framed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_survives_its_framing() {
        let contents = Vec::from_iter(0..=u8::MAX);
        let framed = [b"++", &frame(&contents)[..]].concat();
        assert_eq!(read(&mut &framed[..]).unwrap(), Input::Packet { contents, is_intact: true });
        assert_eq!(frame(b"OK"), b"$OK#9a");
    }

    #[test]
    fn what_follows_a_bad_packet_is_still_read() {
        let long = frame(&vec![b'a'; MAX_PACKET_BYTES + 1]);
        let stream = [&long[..], b"$g#00\x03-x$cut"].concat();
        let mut stream = &stream[..];
        let damaged = Input::Packet { contents: b"g".into(), is_intact: false };
        for expected in [Input::Oversized, damaged, Input::Interrupt, Input::Repeat, Input::Noise] {
            assert_eq!(read(&mut stream).unwrap(), expected);
        }
        assert!(read(&mut stream).is_err());
    }
}
