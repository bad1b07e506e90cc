//! A disk fills up: a real one, but small, and mounted where only this test sees it.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use branchline_tests::{Db, Engine, Node, succeed, with_own_mounts};

use crate::shop::assert_explained;
use branchline_tests::site::{PHOTOS, Site};

struct Disk(PathBuf);

impl Disk {
    fn at(folder: &Path) -> Self {
        fs::create_dir_all(folder).unwrap();
        succeed(Command::new("mount").args(["-t", "tmpfs", "-o", "size=16m,mode=700", "small"]).arg(folder));
        Self(folder.into())
    }

    /// Leaves `spare` bytes until the file that it returns is dropped.
    fn fill(&self, spare: u64) -> File {
        let mut ballast = tempfile::tempfile_in(&self.0).unwrap();
        assert_eq!(std::io::copy(&mut std::io::repeat(1), &mut ballast).unwrap_err().kind(), ErrorKind::StorageFull);
        ballast.set_len(ballast.metadata().unwrap().len() - spare).unwrap();
        ballast
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

fn site(journal: &str) -> (Site, [Disk; 2]) {
    let site = Site { node: Node::new(), db: Db::new(Engine::Sqlite) };
    let disks = [Disk::at(&site.node.home()), Disk::at(site.path().parent().unwrap())];
    site.run(&format!("PRAGMA journal_mode = {journal}; {PHOTOS}"));
    (site, disks)
}

#[test]
fn a_full_disk_is_named_and_nothing_is_lost() {
    with_own_mounts(0, || {
        let ((mut office, office_disks), (branch, branch_disks)) = (site("WAL"), site("DELETE"));
        office.node.init(&office);
        office.node.start();
        branch.node.ok(&["join", &office.node.invite("leeds"), "--db", &branch.url()]);
        branch.sync();
        let mut rows = 0;
        for disk in office_disks.iter().chain(&branch_disks) {
            for (sender, spare) in [(&branch, 0), (&office, 0), (&branch, 100_000), (&office, 100_000)] {
                sender.add_photos(rows + 1..=rows + 300);
                rows += 300;
                let (sent, ballast) = (sender.dump("photo"), disk.fill(spare));
                let outcome = branch.node.run(&["sync"]);
                drop(ballast);
                // A sender's database has only tracking to add, which may fit.
                if outcome.code != Some(0) || !sender.path().starts_with(&disk.0) {
                    assert_explained(outcome, 1, &["No space left", "is full"]);
                }
                branch.sync();
                assert!(office.dump("photo") == sent && branch.dump("photo") == sent);
            }
        }
        for site in [&office, &branch] {
            assert_eq!(site.one("PRAGMA integrity_check"), "ok");
        }
    });
}
