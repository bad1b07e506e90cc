//! Gives every decoder mutations of real input. It may refuse them, but not panic, hang or reserve much memory.
//!
//! `BRANCHLINE_FUZZ=100` tries a hundred times as many, and `BRANCHLINE_SEED` starts at the seed that a failure printed.

#![allow(clippy::panic, clippy::unwrap_used)]

mod harness;
#[path = "../simulation/machine.rs"]
mod machine;
mod scenes;

use branchline_link::{Connection, Fault, Pace};
use branchline_model::{Change, Damaged, Key, Page, read_chunk};
use branchline_tables::{Error, Query, Welcome};
use fastrand::Rng;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncReadExt;

use crate::harness::{fuzz, mutate};
use crate::scenes::{BRANCH, LINKS, OFFICE, Stage, peer};

/// A package is a format byte and a compressed stream of frames, each after its length.
fn frames(package: &[u8]) -> Vec<Vec<u8>> {
    let stream = zstd::decode_all(&package[1..]).unwrap();
    let (mut rest, mut frames) = (stream.as_slice(), Vec::new());
    while let Some((length, after)) = rest.split_first_chunk() {
        let frame;
        (frame, rest) = after.split_at(u32::from_le_bytes(*length) as usize);
        frames.push(frame.to_vec());
    }
    frames
}

fn decoded<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}

#[test]
fn link_frames() {
    fuzz(5000, || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (_, scenes) = Stage::play();
        let wire = runtime.block_on(async {
            let (near, mut far) = tokio::io::duplex(1 << 20);
            let (connection, mut wire) = (Connection::new(near, "far".into(), Pace::default(), 0), Vec::new());
            for scene in &scenes {
                connection.send(&scene.welcome).await.unwrap();
            }
            let closing = connection.close_with(Fault::Refused, "revoked");
            let reading = async move {
                while !wire.ends_with(b"revoked") {
                    far.read_buf(&mut wire).await.unwrap();
                }
                wire
            };
            tokio::join!(closing, reading).1
        });
        move |random| {
            let stream = tokio::io::join(std::io::Cursor::new(mutate(&wire, random)), tokio::io::sink());
            runtime.block_on(async {
                let (connection, mut read) = (Connection::new(stream, "far".into(), Pace::default(), 0), 0);
                connection.trust();
                while connection.receive::<Welcome>().await.is_ok() {
                    read += 1;
                }
                read == scenes.len()
            })
        }
    });
}

#[test]
fn packages() {
    fuzz(1000, || {
        let (mut stage, scenes) = Stage::play();
        move |random| {
            let (scene, to) = (random.choice(&scenes).unwrap(), random.usize(..2));
            let package = &scene.packages[to];
            let mut frames = frames(package);
            let (one, other) = (random.usize(..frames.len()), random.usize(..frames.len()));
            match random.u8(..16) {
                0 => drop(frames.remove(one)),
                1 => frames.insert(one, frames[other].clone()),
                2 => frames.swap(one, other),
                _ => frames[one] = mutate(&frames[one], random),
            }
            let framed = frames.iter().flat_map(|frame| [&(frame.len() as u32).to_le_bytes(), &frame[..]].concat());
            let mut stream: Vec<u8> = framed.collect();
            if random.u8(..16) == 0 {
                stream = mutate(&stream, random);
            }
            let package = [&package[..1], &zstd::bulk::compress(&stream, 1).unwrap()].concat();
            stage.on(to, &scene.packed, |replica| replica.apply(LINKS[to], &mut package.as_slice(), &()))
        }
    });
}

#[test]
fn greetings_welcomes_and_positions() {
    fuzz(1500, || {
        let (mut stage, scenes) = Stage::play();
        move |random| {
            let (scene, at) = (random.choice(&scenes).unwrap(), random.usize(..2));
            match random.u8(..3) {
                0 => garbled(&scene.greeting, random).is_ok_and(|greeting| {
                    stage.on(OFFICE, &scene.edited, |replica| replica.welcome(&peer(), &greeting))
                }),
                1 => garbled(&scene.welcome, random).is_ok_and(|welcome| {
                    stage.on(BRANCH, &scene.edited, |replica| replica.accept(&welcome, Default::default()))
                }),
                _ => garbled(&scene.positions[1 - at], random).is_ok_and(|position| {
                    stage.on(at, &scene.edited, |replica| {
                        replica.has_news(LINKS[at], &position)?;
                        replica.backlogs(&[(LINKS[at], position.clone())])?;
                        replica.package(LINKS[at], &position, &[], &mut Vec::new(), &())
                    })
                }),
            }
        }
    });
}

fn garbled<T: Serialize + DeserializeOwned>(message: &T, random: &mut Rng) -> Result<T, Error> {
    decoded(&mutate(&postcard::to_stdvec(message).unwrap(), random)).ok_or_else(|| Error::Stopped("unreadable".into()))
}

#[test]
fn queries_and_replies() {
    fuzz(1000, || {
        let (mut stage, scenes) = Stage::play();
        move |random| {
            let (scene, command) = (random.choice(&scenes).unwrap(), random.u8(..8));
            let (mut office, upstream) = (stage.open(OFFICE, &scene.packed).unwrap(), scene.welcome.position());
            // Each exchange is two messages, of which `explain` has one and a table's comparison at most two.
            let (mut sent, victim) = (0, random.u8(..if command == 0 { 2 } else { 4 }));
            let only = [random.choice(["item", "sale", "line", "visit"]).unwrap().to_owned()];
            let mut ask = |query: Query| {
                sent += 2;
                let query = if sent - 2 == victim { garbled(&query, random)? } else { query };
                let reply = office.answer(LINKS[OFFICE], &query, &())?;
                if sent - 1 == victim { garbled(&reply, random) } else { Ok(reply) }
            };
            match command {
                0 => stage.on(BRANCH, &scene.packed, |it| it.explain("item", &["1".into()], Some(&mut ask))),
                1 | 2 => stage
                    .on(BRANCH, &scenes[0].edited, |it| it.adopt(scenes[0].welcome.position(), false, &mut ask, &())),
                _ => stage.on(BRANCH, &scene.packed, |it| it.verify(upstream, &only, command > 5, &mut ask, &())),
            }
        }
    });
}

#[test]
fn stored_tracking() {
    fuzz(500, || {
        let (mut stage, scenes) = Stage::play();
        move |random| {
            let (scene, at) = (random.choice(&scenes).unwrap(), random.usize(..2));
            let (key, content) = random.choice(scene.packed.records(at)).unwrap();
            let damaged = scene.packed.with_record(at, &key, &mutate(&content, random));
            stage.on(at, &damaged, |replica| replica.apply(LINKS[at], &mut scene.packages[at].as_slice(), &()))
        }
    });
}

#[test]
fn chunks() {
    fuzz(50_000, || {
        let mut chunks = Vec::new();
        for frame in Stage::play().1.iter().flat_map(|scene| &scene.packages).flat_map(|package| frames(package)) {
            // A frame of rows is its kind, its table and a chunk.
            let Some((_, _, chunk)) = decoded::<(u32, u32, Vec<u8>)>(&frame) else { continue };
            let widths = (1..3).flat_map(|key| (0..12).map(move |others| (key, others)));
            let fits = |&(key, others): &_| changes(&chunk, key, others).is_ok_and(|rows| !rows.is_empty());
            chunks.extend(widths.filter(fits).map(|widths| (chunk.clone(), widths)));
        }
        assert!(chunks.len() >= 10);
        move |random| {
            let (chunk, (key, others)) = random.choice(&chunks).unwrap();
            changes(&mutate(chunk, random), *key, *others).is_ok()
        }
    });
}

/// The pages among the records, each of which ends in a checksum and one more byte.
fn real_pages() -> Vec<Vec<u8>> {
    let records = Stage::play().1.into_iter().flat_map(|scene| scene.packed.records(OFFICE));
    let sound = |page: Page| page.rows().count() > 0 && page.rows().all(|row| row.is_ok());
    let blobs = records.map(|(_, content)| content[..content.len() - 5].to_vec());
    let pages: Vec<_> = blobs.filter(|blob| Page::decode(blob.clone()).is_ok_and(sound)).collect();
    assert!(pages.len() >= 8);
    pages
}

#[test]
fn pages() {
    fuzz(20_000, || {
        let pages = real_pages();
        move |random| {
            let Ok(mut page) = Page::decode(mutate(random.choice(&pages).unwrap(), random)) else { return false };
            let rows: Vec<_> = page.rows().flatten().map(|(key, row)| (key.clone(), row)).collect();
            for (key, row) in rows {
                let _ = (key.values(), page.get(&key));
                page.set(key, &row);
            }
            page.encode().is_ok()
        }
    });
}

#[test]
fn keys() {
    fuzz(50_000, || {
        let list = |blob: Vec<u8>| {
            let (keys, mut list): (Vec<Key>, _) =
                (Page::decode(blob).unwrap().rows().map(|row| row.unwrap().0.clone()).collect(), Vec::new());
            keys.iter().fold(&[][..], |previous, key| {
                key.encode_after(previous, &mut list);
                key.bytes()
            });
            list
        };
        let lists: Vec<_> = real_pages().into_iter().map(list).collect();
        move |random| {
            let keys = Key::decode_list(&mutate(random.choice(&lists).unwrap(), random));
            keys.is_ok_and(|keys| keys.iter().all(|key| key.values().is_ok()))
        }
    });
}

const ROWS: usize = 5000;

fn changes(chunk: &[u8], key: usize, others: usize) -> Result<Vec<Change>, Damaged> {
    read_chunk(chunk, key, others, ROWS)?.collect()
}
