use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use tempfile::TempDir;

use super::*;

const PASSWORD: &str = "correct horse";

/// A home with the administrator Ada, and a clock that moves only when told to.
struct Machine {
    folder: TempDir,
    seconds: Arc<AtomicI64>,
}

impl Machine {
    fn new() -> Self {
        let machine = Self { folder: TempDir::new().unwrap(), seconds: Arc::new(1_800_000_000.into()) };
        assert_eq!(machine.start().session().unwrap().state, SessionState::Setup);
        assert_eq!(machine.start().create_administrator("Ada", PASSWORD).unwrap().state, SessionState::Open);
        machine
    }

    fn start(&self) -> Gate {
        let seconds = Arc::clone(&self.seconds);
        let clock = Box::new(move || DateTime::from_timestamp(seconds.load(Ordering::Relaxed), 0).unwrap());
        Gate { clock, ..Gate::new(Home::locate(Some(self.folder.path())).unwrap()) }
    }

    fn pass(&self, seconds: i64) {
        self.seconds.fetch_add(seconds, Ordering::Relaxed);
    }
}

#[test]
fn a_later_start_is_locked_until_name_and_password_are_right() {
    let machine = Machine::new();
    let gate = machine.start();
    assert_eq!((gate.session().unwrap().user, gate.admit().unwrap_err().kind), (None, ErrorKind::Locked));
    assert_eq!(gate.log_in("Ada", "wrong").unwrap_err(), gate.log_in("Eve", PASSWORD).unwrap_err());
    assert!(gate.create_administrator("Eve", PASSWORD).is_err() && gate.admit().is_err());
    assert!(gate.change_password(PASSWORD, "another one").is_err() && gate.set_idle_minutes(5).is_err());
    assert_eq!(gate.log_in(" ada", PASSWORD).unwrap().user.unwrap(), "Ada");
    let stored = std::fs::read_to_string(gate.file()).unwrap();
    assert!(stored.contains("$argon2id$") && !stored.contains(PASSWORD));
}

#[test]
fn the_delay_grows_survives_a_restart_and_refuses_even_the_right_password() {
    let machine = Machine::new();
    for delay in [0, 0, 4, 8, 16, 32, 64, 128, 256, 512, 900, 900] {
        assert_eq!(machine.start().log_in("Ada", "wrong").unwrap_err().message, "Wrong user name or password.");
        assert_eq!(machine.start().session().unwrap().wait_seconds, delay);
        assert!(delay == 0 || machine.start().log_in("Ada", PASSWORD).is_err());
        machine.pass(delay.into());
    }
    machine.start().log_in("Ada", PASSWORD).unwrap();
    machine.start().log_in("Ada", "wrong").unwrap_err();
    assert_eq!(machine.start().session().unwrap().wait_seconds, 0);
}

#[test]
fn a_clock_that_goes_back_neither_ends_the_delay_nor_prolongs_it() {
    let machine = Machine::new();
    (0..3).for_each(|_| assert!(machine.start().log_in("Ada", "wrong").is_err()));
    machine.pass(-1_000_000);
    assert!(machine.start().log_in("Ada", PASSWORD).is_err());
    machine.pass(4);
    machine.start().log_in("Ada", PASSWORD).unwrap();
}

#[test]
fn it_locks_when_idle_and_only_a_touch_in_time_puts_that_off() {
    let machine = Machine::new();
    let gate = machine.start();
    gate.log_in("Ada", PASSWORD).unwrap();
    assert_eq!(gate.set_idle_minutes(0).unwrap_err().field.unwrap(), "idle_minutes");
    gate.set_idle_minutes(2).unwrap();
    machine.pass(119);
    gate.touch();
    machine.pass(119);
    gate.admit().unwrap();
    machine.pass(1);
    gate.touch();
    assert_eq!(gate.session().unwrap().state, SessionState::Locked);
    assert_eq!(machine.start().session().unwrap().idle_minutes, 2);
}

#[test]
fn a_change_of_password_needs_the_old_one_and_a_reset_needs_none() {
    let machine = Machine::new();
    let gate = machine.start();
    gate.log_in("Ada", PASSWORD).unwrap();
    assert_eq!(gate.change_password("wrong", "another one").unwrap_err().field.unwrap(), "old_password");
    assert_eq!(gate.change_password(PASSWORD, "short").unwrap_err().field.unwrap(), "password");
    gate.change_password(PASSWORD, "another one").unwrap();
    assert!(machine.start().log_in("Ada", PASSWORD).is_err());
    machine.start().log_in("Ada", "another one").unwrap();

    std::fs::write(gate.file(), "damaged").unwrap();
    assert!(machine.start().create_administrator("Eve", PASSWORD).unwrap_err().message.contains("login reset"));
    assert!(machine.start().reset().unwrap());
    assert_eq!(gate.session().unwrap().state, SessionState::Setup);
    assert!(gate.admit().is_err());
}
