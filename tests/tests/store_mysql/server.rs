//! Logins, TLS and the settings of a hosted server.

use branchline_store::{Error, Severity};
use branchline_tests::{Db, Engine, Hosted, authority, free_port};

use crate::shop::{open, targets};

fn failure(url: &str) -> String {
    open(url).err().unwrap_or_else(|| panic!("{url} was accepted")).to_string()
}

#[test]
fn each_wrong_part_of_a_url_is_named_in_one_line() {
    let db = Db::new(Engine::Mysql);
    let (url, closed) = (db.url(), free_port());
    for (wrong, named) in [
        (url.replace(db.password(), &format!("{}x", db.password())), "password"),
        (format!("{url}_typo"), "_typo"),
        (db.through(closed).url(), &closed.to_string()),
        (url.trim_end_matches(db.name()).into(), "names no database"),
        (format!("{url}?ssl=true"), "unknown option, ssl"),
        (format!("{url}?ssl-mode=sometimes"), "ssl-mode"),
        (format!("{url}?ssl-ca=missing.pem"), "missing.pem"),
    ] {
        let line = failure(&wrong);
        assert!(line.contains(named) && !line.contains('\n') && !line.contains(db.password()), "{line}");
    }
}

#[test]
fn the_urls_tls_settings_are_honoured() {
    let db = Db::new(Engine::Mysql);
    db.as_administrator().run(&format!("ALTER USER {} REQUIRE SSL", db.user()));
    let (by_address, by_name) = (db.url(), db.url().replace("127.0.0.1", "localhost"));
    let trusted = format!("ssl-ca={}", authority().display());
    for good in [
        by_address.clone(),
        format!("{by_address}?ssl-mode=required"),
        format!("{by_address}?ssl-mode=verify_ca&{trusted}"),
        format!("{by_name}?ssl-mode=verify_identity&{trusted}"),
    ] {
        open(&good).unwrap_or_else(|error| panic!("{good}: {error}"));
    }
    assert!(failure(&format!("{by_address}?ssl-mode=disabled")).contains("TLS"));
    assert!(failure(&format!("{by_name}?ssl-mode=verify_ca")).contains("Cannot secure"));
    assert!(failure(&format!("{by_address}?ssl-mode=verify_identity&{trusted}")).contains("Cannot secure"));
}

#[test]
fn a_missing_right_is_reported_and_nothing_is_half_installed() {
    let db = Db::with(Engine::Mysql, "CREATE TABLE t (id INT PRIMARY KEY)");
    db.as_administrator().run(&format!("REVOKE TRIGGER ON {}.* FROM {}", db.name(), db.user()));
    let mut store = open(&db.url()).unwrap();
    let (schema, targets) = (store.schema().unwrap(), targets(&mut *store));
    let findings = store.findings(&schema).unwrap();
    assert!(findings.iter().any(|it| it.severity == Severity::Warning && it.what.contains("lacks TRIGGER")));
    assert!(matches!(store.capture(&targets), Err(Error::NoTriggers(_))));
    assert_eq!(db.rows("SHOW TABLES"), ["t"]);
}

#[test]
fn a_binary_log_that_forbids_our_work_is_explained_and_nothing_is_installed() {
    let server = Hosted::with_binary_log();
    let db = server.database("shop");
    db.run("CREATE TABLE t (id INT PRIMARY KEY)");
    let url = db.url();
    assert!(failure(&format!("{url}?ssl-mode=required")).contains("Cannot secure"));
    let targets = targets(&mut *open(&url).unwrap());
    let error = open(&url).unwrap().capture(&targets).unwrap_err();
    assert!(matches!(&error, Error::NoTriggers(line) if line.contains("log_bin_trust_function_creators")), "{error}");

    let first_finding = || {
        let mut store = open(&url).unwrap();
        let schema = store.schema().unwrap();
        store.findings(&schema).unwrap().remove(0)
    };
    let warning = first_finding();
    assert!(warning.severity == Severity::Warning && warning.what.contains("scanning"), "{warning:?}");
    let mut store = open(&url).unwrap();
    store.install().and_then(|()| store.capture(&[])).and_then(|()| store.uninstall()).unwrap();

    server.administer("SET GLOBAL log_bin_trust_function_creators = 1, GLOBAL binlog_format = 'STATEMENT'").unwrap();
    assert_eq!(first_finding().severity, Severity::Problem);
    assert!(matches!(open(&url).unwrap().install(), Err(Error::Setup(line)) if line.contains("MIXED or ROW")));
    assert_eq!(server.administer("SHOW TABLES FROM shop; SHOW TRIGGERS FROM shop").unwrap(), ["t"]);

    server.administer("SET GLOBAL binlog_format = 'MIXED'").unwrap();
    let mut store = open(&url).unwrap();
    store.install().unwrap();
    store.capture(&targets).unwrap();
}
