//! A Windows service, which runs as LocalSystem and so needs nobody's password.

use std::ffi::OsString;
use std::io;
use std::os::windows::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use interprocess::local_socket::ListenerOptions;
use interprocess::os::windows::local_socket::ListenerOptionsExt;
use interprocess::os::windows::security_descriptor::SecurityDescriptor;
use tokio_util::sync::CancellationToken;
use windows_service::service::{
    Service, ServiceAccess, ServiceAction as Remedy, ServiceActionType, ServiceControl, ServiceControlAccept,
    ServiceErrorControl, ServiceExitCode, ServiceFailureActions, ServiceFailureResetPeriod, ServiceInfo,
    ServiceStartType, ServiceState, ServiceStatus, ServiceType,
};
use windows_service::service_control_handler::{self, ServiceControlHandlerResult};
use windows_service::service_manager::{ServiceManager, ServiceManagerAccess};
use windows_service::{define_windows_service, service_dispatcher};

use super::main::{privileged_arguments, serve_until, service_arguments};
use super::{Manager, RESTART, STOPPING, log, name, wait_until_stopped};
use crate::{Home, ServiceAction, Startup};

const NO_SUCH_SERVICE: i32 = 1060;
const CREATE_NO_WINDOW: u32 = 0x0800_0000;

/// Where this process is the service: its home, and the security identifier of that home's owner.
static SERVING: OnceLock<(Home, Option<String>)> = OnceLock::new();

struct Windows {
    home: Home,
    /// Absent where it is this process's user.
    owner: Option<String>,
}

pub(super) fn manager(home: &Home, owner: Option<&str>) -> Box<dyn Manager> {
    Box::new(Windows { home: home.clone(), owner: owner.map(str::to_owned) })
}

pub(super) fn with_rights(home: &Home, action: ServiceAction) -> io::Result<()> {
    let arguments = privileged_arguments(home, action, Some(&this_user()?));
    let status = runas::Command::new(std::env::current_exe()?).args(&arguments).show(false).status()?;
    let denied =
        || io::Error::new(io::ErrorKind::PermissionDenied, "the prompt was declined, or the change then failed");
    status.success().then_some(()).ok_or_else(denied)
}

/// Its security identifier.
fn this_user() -> io::Result<String> {
    let output =
        Command::new("whoami").args(["/user", "/fo", "csv", "/nh"]).creation_flags(CREATE_NO_WINDOW).output()?;
    let line = String::from_utf8_lossy(&output.stdout);
    let identifier = line.rsplit('"').find(|field| field.starts_with("S-1-"));
    identifier.map(str::to_owned).ok_or_else(|| io::Error::other("whoami names no user"))
}

/// A pipe of LocalSystem's would let in only administrators.
pub(crate) fn open_to_owner(options: ListenerOptions<'_>) -> io::Result<ListenerOptions<'_>> {
    let Some((_, Some(owner))) = SERVING.get() else { return Ok(options) };
    let rights = widestring::U16CString::from_str(format!("D:(A;;GA;;;SY)(A;;GA;;;BA)(A;;GRGW;;;{owner})"));
    Ok(options.security_descriptor(SecurityDescriptor::deserialize(&rights.map_err(io::Error::other)?)?))
}

fn plain(error: windows_service::Error) -> io::Error {
    match error {
        windows_service::Error::Winapi(error) => error,
        other => io::Error::other(other),
    }
}

pub(super) fn serve(home: Home, owner: Option<&str>) -> u8 {
    let (home, _) = SERVING.get_or_init(|| (home, owner.map(str::to_owned)));
    let served = service_dispatcher::start(name(home), entry);
    served
        .map_err(|error| log::write(home, &format!("Only Windows can start the service: {}.", plain(error))))
        .is_err()
        .into()
}

define_windows_service!(entry, started);

fn started(_arguments: Vec<OsString>) {
    let Some((home, _)) = SERVING.get() else { return };
    if let Err(error) = attend(home) {
        log::write(home, &format!("Cannot report to Windows: {}.", plain(error)));
    }
}

fn attend(home: &Home) -> windows_service::Result<()> {
    let stop = CancellationToken::new();
    let asked = stop.clone();
    let handle = service_control_handler::register(name(home), move |control| match control {
        ServiceControl::Stop | ServiceControl::Shutdown => {
            asked.cancel();
            ServiceControlHandlerResult::NoError
        }
        ServiceControl::Interrogate => ServiceControlHandlerResult::NoError,
        _ => ServiceControlHandlerResult::NotImplemented,
    })?;
    let report = |current_state, code: u8| {
        handle.set_service_status(ServiceStatus {
            service_type: ServiceType::OWN_PROCESS,
            current_state,
            controls_accepted: match current_state {
                ServiceState::Running => ServiceControlAccept::STOP | ServiceControlAccept::SHUTDOWN,
                _ => ServiceControlAccept::empty(),
            },
            exit_code: if code == 0 {
                ServiceExitCode::NO_ERROR
            } else {
                ServiceExitCode::ServiceSpecific(code.into())
            },
            checkpoint: 0,
            wait_hint: if current_state == ServiceState::StopPending { STOPPING } else { Duration::ZERO },
            process_id: None,
        })
    };
    report(ServiceState::Running, 0)?;
    let code = serve_until(home, async {
        stop.cancelled().await;
        // The last report is the one that counts.
        let _ = report(ServiceState::StopPending, 0);
    });
    report(ServiceState::Stopped, code)
}

impl Windows {
    fn open(&self, access: ServiceAccess) -> io::Result<Service> {
        let manager = ServiceManager::local_computer(None::<&str>, ServiceManagerAccess::CONNECT).map_err(plain)?;
        manager.open_service(name(&self.home), access).map_err(plain)
    }

    fn state(&self) -> io::Result<ServiceState> {
        Ok(self.open(ServiceAccess::QUERY_STATUS)?.query_status().map_err(plain)?.current_state)
    }
}

impl Manager for Windows {
    fn title(&self) -> &'static str {
        "Windows services"
    }

    fn startup(&self) -> io::Result<Option<Startup>> {
        match self.open(ServiceAccess::QUERY_CONFIG) {
            Err(error) if error.raw_os_error() == Some(NO_SUCH_SERVICE) => Ok(None),
            service => Ok(Some(match service?.query_config().map_err(plain)?.start_type {
                ServiceStartType::AutoStart => Startup::Automatic,
                _ => Startup::Manual,
            })),
        }
    }

    fn running(&self) -> io::Result<bool> {
        Ok(self.state()? != ServiceState::Stopped)
    }

    fn install(&self, startup: Startup) -> io::Result<()> {
        let owner = self.owner.clone().map_or_else(this_user, Ok)?;
        let info = ServiceInfo {
            name: name(&self.home).into(),
            display_name: format!("Branchline ({})", self.home.path().display()).into(),
            service_type: ServiceType::OWN_PROCESS,
            start_type: if startup == Startup::Automatic {
                ServiceStartType::AutoStart
            } else {
                ServiceStartType::OnDemand
            },
            error_control: ServiceErrorControl::Normal,
            executable_path: std::env::current_exe()?,
            launch_arguments: service_arguments(&self.home, Some(&owner)),
            dependencies: Vec::new(),
            account_name: None,
            account_password: None,
        };
        // Restarting after a failure may be set up only by one who may start the service.
        let access = ServiceAccess::CHANGE_CONFIG | ServiceAccess::START;
        let service = match self.startup()? {
            Some(_) => self.open(access).and_then(|it| it.change_config(&info).map(|()| it).map_err(plain))?,
            None => ServiceManager::local_computer(None::<&str>, ServiceManagerAccess::CREATE_SERVICE)
                .and_then(|manager| manager.create_service(&info, access))
                .map_err(plain)?,
        };
        let remedies = ServiceFailureActions {
            reset_period: ServiceFailureResetPeriod::Never,
            reboot_msg: None,
            command: None,
            actions: Some(vec![Remedy { action_type: ServiceActionType::Restart, delay: RESTART }]),
        };
        service.update_failure_actions(remedies).map_err(plain)?;
        service.set_failure_actions_on_non_crash_failures(true).map_err(plain)
    }

    fn uninstall(&self) -> io::Result<()> {
        self.open(ServiceAccess::DELETE)?.delete().map_err(plain)
    }

    fn start(&self) -> io::Result<()> {
        if self.running()? { Ok(()) } else { self.open(ServiceAccess::START)?.start::<&str>(&[]).map_err(plain) }
    }

    fn stop(&self) -> io::Result<()> {
        if !matches!(self.state()?, ServiceState::Stopped | ServiceState::StopPending) {
            self.open(ServiceAccess::STOP)?.stop().map_err(plain)?;
        }
        wait_until_stopped(self)
    }
}
