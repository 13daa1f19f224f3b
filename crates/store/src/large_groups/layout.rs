//! Divides a Group's members among parts, in their order, and keeps as many of the stored parts as it can.

use portcullis_api::members::{Chunk, Members};
use portcullis_api::private::GroupPart;
use std::collections::HashMap;
use std::sync::Arc;

/// The head holds members up to this size. No part is much smaller, so the head's list of parts stays short.
pub(super) const MIN_PART_BYTES: usize = 8 * 1024;
const MAX_PART_BYTES: usize = 32 * 1024;
/// Two quotes and a comma.
const JSON_BYTES_PER_MEMBER: usize = 3;

pub(super) enum Piece {
    Stored(Arc<GroupPart>),
    New(Chunk),
}

#[derive(Default)]
pub(super) struct Layout {
    pub pieces: Vec<Piece>,
    /// The members that follow the pieces, and that the head holds.
    pub rest: Members,
}

pub(super) fn bytes<'a>(members: impl IntoIterator<Item = &'a String>) -> usize {
    members.into_iter().map(|member| member.len() + JSON_BYTES_PER_MEMBER).sum()
}

pub(super) fn fits_in_head(members: &Members) -> bool {
    members.len() < MIN_PART_BYTES && bytes(members.iter()) < MIN_PART_BYTES
}

impl Layout {
    pub fn of(members: &Members, stored: &[Arc<GroupPart>]) -> Self {
        let members: Vec<&String> = members.iter().collect();
        let by_first_member: HashMap<&String, &Arc<GroupPart>> =
            stored.iter().filter_map(|part| Some((part.users.first()?, part))).collect();
        let mut layout = Self::default();
        // These members come after the last piece, and are in no stored part.
        let mut loose: Vec<String> = Vec::new();
        let mut remaining = members.as_slice();
        while let Some(&next) = remaining.first() {
            let part = by_first_member.get(next).filter(|part| starts_with(remaining, &part.users));
            match part {
                // A few loose members would make too small a part, so they take the next part with them.
                Some(part) if !loose.is_empty() && bytes(&loose) < MIN_PART_BYTES => {
                    loose.extend_from_slice(&part.users)
                }
                Some(&part) => {
                    layout.add_new_parts(std::mem::take(&mut loose));
                    layout.pieces.push(Piece::Stored(part.clone()));
                }
                None => loose.push(next.clone()),
            }
            remaining = remaining.get(part.map_or(1, |part| part.users.len())..).unwrap_or_default();
        }
        layout.finish(loose);
        layout
    }

    /// The last members stay in the head until they are too many. They then join the last part, if it has room.
    fn finish(&mut self, loose: Vec<String>) {
        let loose_bytes = bytes(&loose);
        if loose_bytes < MIN_PART_BYTES {
            self.rest = Members::from_iter(loose);
            return;
        }
        let has_room = |piece: &mut Piece| match piece {
            Piece::Stored(part) => bytes(part.users.iter()) + loose_bytes <= MAX_PART_BYTES,
            Piece::New(_) => false,
        };
        match self.pieces.pop_if(has_room) {
            Some(Piece::Stored(last)) => self.add_new_parts([last.users.to_vec(), loose].concat()),
            _ => self.add_new_parts(loose),
        }
    }

    /// Makes as few parts as will hold `members`, all of about one size.
    fn add_new_parts(&mut self, members: Vec<String>) {
        let total = bytes(&members);
        let part_bytes = total.div_ceil(total.div_ceil(MAX_PART_BYTES).max(1));
        let mut offset = 0;
        let numbered: Vec<(usize, String)> = members
            .into_iter()
            .map(|member| {
                let number = offset / part_bytes;
                offset += bytes([&member]);
                (number, member)
            })
            .collect();
        for part in numbered.chunk_by(|left, right| left.0 == right.0) {
            self.pieces.push(Piece::New(part.iter().map(|(_, member)| member.clone()).collect()));
        }
    }
}

/// Most members are the very strings that the part holds, and comparing their addresses is far quicker.
fn starts_with(members: &[&String], part: &[String]) -> bool {
    members.len() >= part.len()
        && members.iter().zip(part).all(|(&member, stored)| std::ptr::eq(member, stored) || member == stored)
}
