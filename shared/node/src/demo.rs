//! `demo`: a head office and two branches on SQLite databases in a temporary folder, with the real engine and link.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::types::Value;
use serde::{Deserialize, Serialize};
use specta::Type;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::block_in_place;
use tokio_util::task::AbortOnDropHandle;

use crate::config::Editor;
use crate::{Choice, Command, Error, ErrorKind, Event, Events, Filter, Home, Init, Invite, Join, Plan};
use crate::{Reply, Request, Result, Run, call};

const SHOP: &str = "
    CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL, price NUMERIC NOT NULL, shelf TEXT);
    CREATE TABLE sales (receipt TEXT PRIMARY KEY, product INTEGER NOT NULL REFERENCES products, quantity INTEGER);
    INSERT INTO products VALUES (1, 'Tea', 3.5, 'A1'), (2, 'Coffee', 6, 'A2'), (3, 'Cocoa', 4.25, 'A3');";
const A_DAY_OF_SALES: &str = "
    WITH RECURSIVE day(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM day WHERE n < 2000)
    INSERT INTO sales SELECT 'leeds-' || hex(randomblob(8)), 1 + n % 2, 1 + n % 5 FROM day";

/// What the demo checked.
#[derive(Clone, Debug, Serialize, Deserialize, Type)]
pub struct Demo {
    /// In each of the three databases, which are equal.
    pub rows: u64,
    /// Of the upload that was cut, and how many of them the run after the cut had to carry.
    pub batches: u64,
    pub batches_after_cut: u64,
}

/// Tells its story in notes, and fails unless every database ends as it should.
pub async fn demo(events: Events) -> Result<Demo> {
    let say = async |line: &str| events.send(Event::Note(line.to_owned())).await;
    let folder = TempDir::with_prefix("branchline-demo").map_err(failed)?;
    let [hq, leeds, york] = ["hq", "leeds", "york"].map(|name| Site::new(folder.path(), name));
    let (hq, leeds, york) = (hq?, leeds?, york?);

    say("1. Head office serves its shop database.\n     branchline init --db shop.db\n     branchline run").await;
    hq.sql(SHOP)?;
    hq.ask(Command::Init(Init { database: hq.url(), listen: Some("127.0.0.1:0".into()), ..Init::default() })).await?;
    let (log, mut heard) = Events::channel();
    let _serving = AbortOnDropHandle::new(tokio::spawn(crate::run(hq.home.clone(), log)));
    let Some(Event::Listening { address }) = heard.recv().await else { return Err(failed("cannot listen")) };

    say("2. Leeds and York each join with one code, and get the tables and their rows.").await;
    say("     branchline invite leeds\n     branchline join CODE --db shop.db\n     branchline sync").await;
    for branch in [&leeds, &york] {
        let invite = Invite { node: branch.name.into(), address: Some(address.clone()), ..Invite::default() };
        let Reply::Invited(invited) = hq.ask(Command::Invite(invite)).await? else { return Err(failed("no code")) };
        branch.ask(Command::Join(Join { code: invited.code, database: branch.url(), ..Join::default() })).await?;
        say(&format!("   {} downloaded {} rows.", branch.name, branch.sync(false).await?.download.rows)).await;
    }

    say("3. Head office reprices tea and drops cocoa, York moves tea to another shelf, Leeds makes 2,000 sales.").await;
    hq.sql("UPDATE products SET price = 3.75 WHERE id = 1; DELETE FROM products WHERE id = 3")?;
    york.sql("UPDATE products SET shelf = 'B7' WHERE id = 1")?;
    leeds.sql(A_DAY_OF_SALES)?;

    let upload = leeds.sync(true).await?.upload;
    say(&format!(
        "4. Leeds uploads {} bytes in {} batches, and its link breaks halfway.",
        upload.bytes, upload.batches
    ))
    .await;
    let bad_link = TcpListener::bind("127.0.0.1:0").await.map_err(failed)?;
    leeds.dial(&bad_link.local_addr().map_err(failed)?.to_string())?;
    let _breaking =
        AbortOnDropHandle::new(tokio::spawn(break_after(bad_link, address.clone(), upload.bytes / 2 + 2000)));
    let cut = leeds.sync(false).await;
    check(cut.is_err_and(|error| error.kind == ErrorKind::Unreachable), "the link did not break")?;
    leeds.dial(&address)?;
    let resumed = leeds.sync(false).await?.upload;
    say(&format!("   The next run carries only the {} batches that were missing.", resumed.batches_moved)).await;
    check(resumed.batches_moved < resumed.batches, "the upload started again")?;

    say("5. At a branch a deletion waits until somebody approves it.\n     branchline review approve --all").await;
    for branch in [&york, &leeds] {
        check(branch.sync(false).await?.waiting == 1, "the deletion did not wait")?;
        branch.ask(Command::ReviewApprove(Choice { ids: None, filter: Filter::default(), exact: false })).await?;
    }

    let rows = hq.rows("SELECT * FROM products ORDER BY id")?;
    let tea = [Value::Integer(1), Value::Text("Tea".into()), Value::Real(3.75), Value::Text("B7".into())];
    check(rows.len() == 2 && rows[0] == tea, "an edit of the products is missing")?;
    let everything = "SELECT id, name, price, shelf FROM products UNION ALL SELECT *, NULL FROM sales ORDER BY 1";
    let rows = hq.rows(everything)?;
    check(rows.len() == 2002, "sales are missing")?;
    for branch in [&leeds, &york] {
        let run = branch.sync(false).await?;
        check(branch.rows(everything)? == rows, "a branch differs from head office")?;
        check(run.level && run.upload.rows + run.download.rows == 0, "one more sync moved rows")?;
    }
    say("6. Tea has both its new price and its new shelf, and York has Leeds's sales.").await;
    Ok(Demo { rows: rows.len() as u64, batches: resumed.batches, batches_after_cut: resumed.batches_moved })
}

fn failed(why: impl std::fmt::Display) -> Error {
    Error::failed(format!("The demo failed: {why}."))
}

fn check(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(failed(otherwise)) }
}

/// Forwards one connection until `bytes` have gone to the server.
async fn break_after(listener: TcpListener, server: String, bytes: u64) -> std::io::Result<()> {
    let (client, server) = (listener.accept().await?.0, TcpStream::connect(server).await?);
    let ((from_client, mut to_client), (mut from_server, mut to_server)) = (client.into_split(), server.into_split());
    let up = async {
        copy(&mut from_client.take(bytes), &mut to_server).await?;
        to_server.shutdown().await
    };
    tokio::try_join!(up, copy(&mut from_server, &mut to_client)).map(drop)
}

struct Site {
    name: &'static str,
    home: Home,
    database: PathBuf,
}

impl Site {
    fn new(folder: &Path, name: &'static str) -> Result<Self> {
        std::fs::create_dir(folder.join(name)).map_err(failed)?;
        Ok(Self { name, home: Home::locate(Some(&folder.join(name)))?, database: folder.join(name).join("shop.db") })
    }

    fn url(&self) -> String {
        format!("sqlite:{}", self.database.display())
    }

    async fn ask(&self, command: Command) -> Result<Reply> {
        call(&self.home, Request { domain: None, command }, Events::unheard()).await
    }

    async fn sync(&self, dry_run: bool) -> Result<Run> {
        match self.ask(Command::Sync(Plan { transfer_size: Some("2000".into()), dry_run, only: Vec::new() })).await? {
            Reply::Run(run) => Ok(*run),
            _ => Err(failed("no report of the run")),
        }
    }

    fn dial(&self, address: &str) -> Result<()> {
        let mut editor = Editor::open(self.home.config())?;
        editor.set(&["domains", "shop", "upstream"], address);
        editor.save()
    }

    /// As the shop's application, which knows nothing of Branchline.
    fn application<T>(&self, work: impl FnOnce(rusqlite::Connection) -> rusqlite::Result<T>) -> Result<T> {
        let connect = || {
            let connection = rusqlite::Connection::open(&self.database)?;
            connection.busy_timeout(Duration::from_secs(30))?;
            work(connection)
        };
        block_in_place(connect).map_err(failed)
    }

    fn sql(&self, statements: &str) -> Result<()> {
        self.application(|connection| connection.execute_batch(statements))
    }

    fn rows(&self, query: &str) -> Result<Vec<Vec<Value>>> {
        self.application(|connection| {
            let mut statement = connection.prepare(query)?;
            let columns = statement.column_count();
            statement.query_map([], |row| (0..columns).map(|at| row.get(at)).collect())?.collect()
        })
    }
}
