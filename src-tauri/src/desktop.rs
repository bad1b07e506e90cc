//! What the window, the tray and the background share: the login, the requests under way, and the server.

use std::sync::Arc;

use branchline_node::{
    self as node, Command, Error, ErrorKind, Event, Events, Gate, Home, RemoteLogin, Reply, Request, Result,
    ServiceAction, ServiceState,
};
use parking_lot::Mutex;
use tauri::{AppHandle, Manager};
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub struct Desktop {
    pub home: Home,
    pub gate: Arc<Gate>,
    /// Wakes whatever keeps the overview and the tray up to date.
    pub changed: Notify,
    /// The server elsewhere that the window shows.
    remote: Mutex<Option<RemoteLogin>>,
    tasks: Mutex<Vec<Arc<Task>>>,
    /// `run`, if it was started inside this process.
    server: Mutex<Option<JoinHandle<Result<()>>>>,
}

struct Task {
    /// The window's name for it. The tray's tasks have none.
    id: Option<u32>,
    /// It does more than look.
    works: bool,
    cancelled: CancellationToken,
}

/// Takes its task off the list, however that ends.
struct Listed<'a>(&'a Desktop, Arc<Task>);

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        self.0.tasks.lock().retain(|task| !Arc::ptr_eq(task, &self.1));
        if self.1.works {
            self.0.changed.notify_one();
        }
    }
}

impl Desktop {
    pub fn new(home: Home) -> Self {
        let (changed, remote, tasks, server) = Default::default();
        Self { gate: Gate::new(home.clone()).into(), home, changed, remote, tasks, server }
    }

    pub fn of(app: &AppHandle) -> &Self {
        app.state::<Self>().inner()
    }

    pub fn is_open(&self) -> bool {
        self.gate.admit().is_ok()
    }

    pub fn remote(&self) -> Option<RemoteLogin> {
        self.remote.lock().clone()
    }

    pub fn show_remote(&self, login: Option<RemoteLogin>) {
        *self.remote.lock() = login;
        self.changed.notify_one();
    }

    /// A command about the whole node, whose events nobody needs.
    pub async fn ask(&self, at: Option<&RemoteLogin>, command: Command) -> Result<Reply> {
        node::call_at(&self.home, at, Request { domain: None, command }, Events::unheard()).await
    }

    /// Runs `work` until it ends or is cancelled.
    pub async fn attend<T>(&self, id: Option<u32>, works: bool, work: impl Future<Output = Result<T>>) -> Result<T> {
        let listed = Listed(self, Task { id, works, cancelled: CancellationToken::new() }.into());
        self.tasks.lock().push(Arc::clone(&listed.1));
        let cancelled =
            || Err(Error::new(ErrorKind::Cancelled, "Cancelled. Nothing is lost; run it again to carry on."));
        listed.1.cancelled.run_until_cancelled(work).await.unwrap_or_else(cancelled)
    }

    pub fn cancel(&self, id: u32) {
        self.tasks.lock().iter().filter(|task| task.id == Some(id)).for_each(|task| task.cancelled.cancel());
    }

    pub fn is_working(&self) -> bool {
        self.tasks.lock().iter().any(|task| task.works)
    }

    pub fn is_serving(&self) -> bool {
        self.server.lock().as_ref().is_some_and(|server| !server.is_finished())
    }

    /// Whether quitting would end a sync.
    pub fn is_needed(&self) -> bool {
        self.is_serving() || self.is_working()
    }

    /// `None` also on a machine without a service manager.
    async fn installed_service(&self) -> Option<ServiceState> {
        let Ok(Reply::Service(state)) = self.order_service(ServiceAction::Status).await else { return None };
        state.startup.is_some().then_some(state)
    }

    async fn order_service(&self, action: ServiceAction) -> Result<Reply> {
        self.ask(None, Command::Service { action, ask_for_rights: true }).await
    }

    /// Starts the service if one is installed, and otherwise serves from this process. A `run` that is active already
    /// is left to do the job.
    pub async fn start_server(&self) -> Result<()> {
        if node::is_active(&self.home).await {
            return Ok(());
        }
        if self.installed_service().await.is_some() {
            return self.order_service(ServiceAction::Start).await.map(|_| self.changed.notify_one());
        }
        let (log, mut heard) = Events::channel();
        let server = tokio::spawn(node::run(self.home.clone(), log));
        while let Some(event) = heard.recv().await {
            if matches!(event, Event::Started) {
                *self.server.lock() = Some(server);
                self.changed.notify_one();
                let home = self.home.clone();
                tokio::spawn(async move {
                    while let Some(event) = heard.recv().await {
                        node::log_event(&home, event);
                    }
                });
                return Ok(());
            }
            node::log_event(&self.home, event);
        }
        server
            .await
            .map_err(|error| Error::failed(format!("The server ended unexpectedly: {error}. Start it again.")))?
    }

    pub async fn stop_server(&self) -> Result<()> {
        let stopped = if !self.is_serving() && self.installed_service().await.is_some_and(|service| service.running) {
            self.order_service(ServiceAction::Stop).await
        } else {
            self.ask(None, Command::Stop).await
        };
        self.changed.notify_one();
        stopped.map(drop)
    }

    /// Ends what runs inside this process. Whatever is cut short resumes at the next run.
    pub async fn wind_down(&self) {
        self.tasks.lock().iter().for_each(|task| task.cancelled.cancel());
        if self.is_serving() {
            // Leaving without it is safe too.
            let _ = self.stop_server().await;
        }
    }
}
