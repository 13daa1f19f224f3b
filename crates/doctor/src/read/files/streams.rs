//! Ways of reading a stream whose length is unknown, in bounded memory.

use std::cell::Cell;
use std::io::{self, Read};

/// One block of a tar archive, which is enough to recognise every format.
const HEAD_BYTES: u64 = 512;

/// Takes the first bytes from the stream.
pub(super) fn read_head(stream: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    stream.take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok(head)
}

/// The last whole lines of a stream.
#[derive(Default)]
pub(super) struct Tail {
    pub bytes: Vec<u8>,
    pub lines_before: usize,
}

impl Tail {
    /// Reads the stream to its end. If that fails, the tail holds the last lines before the failure.
    pub fn read_from(&mut self, stream: &mut dyn Read, max_bytes: usize) -> io::Result<()> {
        while stream.take(max_bytes as u64).read_to_end(&mut self.bytes)? > 0 {
            let excess = self.bytes.len().saturating_sub(max_bytes);
            if excess == 0 {
                continue;
            }
            // The search starts at the last byte of the excess, so that a line that just fits is kept.
            let line_break = memchr::memchr(b'\n', self.bytes.get(excess - 1..).unwrap_or_default());
            let next_line = excess + line_break.unwrap_or(0);
            let dropped = self.bytes.drain(..next_line);
            self.lines_before += memchr::memchr_iter(b'\n', dropped.as_slice()).count();
        }
        Ok(())
    }
}

/// Calls `progress` with the number of bytes in each read.
pub(super) struct ProgressReader<'a, R> {
    pub inner: R,
    pub progress: &'a dyn Fn(u64),
}

impl<R: Read> Read for ProgressReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        (self.progress)(count as u64);
        Ok(count)
    }
}

/// Fails once more than `remaining` bytes have been read. The limit can be changed while a tar archive owns the reader.
pub(super) struct HeaderLimit<'a> {
    pub inner: &'a mut dyn Read,
    pub remaining: &'a Cell<u64>,
}

impl Read for HeaderLimit<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let remaining = self.remaining.get().checked_sub(count as u64);
        self.remaining.set(remaining.ok_or_else(|| io::Error::other("an entry's header is too large"))?);
        Ok(count)
    }
}
