//! Runs tasks one at a time, in virtual time. Killing a replica drops its tasks wherever they are.

use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, Waker},
};

use crate::{Millis, topics::Topics};

pub const NEVER: Millis = Millis::MAX;
/// Timers are exact for this long after any change, and shorter ones always are.
const ALERT_FOR: Millis = 1500;
const SHORT: Millis = 20;

/// What a task ends with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    World,
    Replica(usize),
    Leadership(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TaskId(u64);

#[derive(Default)]
pub struct Executor {
    now: Cell<Millis>,
    changed_at: Cell<Millis>,
    tasks: RefCell<Vec<Task>>,
    /// The index of the task that is being polled.
    current: Cell<usize>,
    spawned: Cell<u64>,
}

struct Task {
    id: TaskId,
    scope: Scope,
    /// Taken while it is being polled.
    future: Option<Pin<Box<dyn Future<Output = ()>>>>,
    is_alive: bool,
    due: Millis,
    /// When it is woken if nothing in the world changes first.
    put_off_to: Millis,
    /// How soon a topic wakes it, while it waits for one.
    reaction: Option<Millis>,
    subscribed: Topics,
    unread: Topics,
}

impl Scope {
    fn replica(self) -> Option<usize> {
        match self {
            Self::World => None,
            Self::Replica(index) | Self::Leadership(index) => Some(index),
        }
    }
}

impl Task {
    fn notify(&mut self, topics: Topics, now: Millis) {
        self.unread |= topics;
        if let Some(reaction) = self.reaction.filter(|_| self.unread != Topics::NONE) {
            self.put_off_to = self.put_off_to.min(now + reaction);
            self.due = self.due.min(self.put_off_to);
        }
    }
}

impl Executor {
    pub fn now(&self) -> Millis {
        self.now.get()
    }

    pub fn changed_at(&self) -> Millis {
        self.changed_at.get()
    }

    pub fn advance_to(&self, time: Millis) {
        self.now.set(time.max(self.now()));
    }

    /// Notes that the world has changed, so that no timer is put off any longer.
    pub fn note_change(&self) {
        self.changed_at.set(self.now());
        self.tasks.borrow_mut().iter_mut().for_each(|task| task.put_off_to = task.due);
    }

    pub fn spawn(&self, scope: Scope, future: impl Future<Output = ()> + 'static) -> TaskId {
        let id = TaskId(self.spawned.replace(self.spawned.get() + 1));
        self.tasks.borrow_mut().push(Task {
            id,
            scope,
            future: Some(Box::pin(future)),
            is_alive: true,
            due: self.now(),
            put_off_to: self.now(),
            reaction: None,
            subscribed: Topics::NONE,
            unread: Topics::NONE,
        });
        id
    }

    pub fn is_running(&self, id: TaskId) -> bool {
        self.tasks.borrow().iter().any(|task| task.id == id && task.is_alive)
    }

    pub fn kill(&self, is_doomed: impl Fn(TaskId, Scope) -> bool) {
        for task in self.tasks.borrow_mut().iter_mut().filter(|it| is_doomed(it.id, it.scope)) {
            task.is_alive = false;
        }
    }

    /// The task that is due first, and when.
    pub fn next(&self) -> Option<(usize, Millis)> {
        // A task may abandon others as it is dropped, so none is while the list is borrowed.
        while let Some(dead) = self.take_dead() {
            drop(dead);
        }
        let tasks = self.tasks.borrow();
        tasks.iter().map(|task| task.put_off_to).enumerate().min_by_key(|(_, at)| *at)
    }

    fn take_dead(&self) -> Option<Task> {
        let mut tasks = self.tasks.borrow_mut();
        tasks.iter().position(|task| !task.is_alive).map(|index| tasks.swap_remove(index))
    }

    pub fn abandon(&self, ids: &[TaskId]) {
        self.kill(|id, _| ids.contains(&id));
    }

    pub fn poll(&self, index: usize) {
        self.current.set(index);
        let Some(mut future) = self.with_current(|task| task.future.take()) else { return };
        let is_done = future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready();
        self.with_current(|task| {
            task.is_alive &= !is_done;
            task.future = Some(future);
        });
    }

    pub fn current(&self) -> TaskId {
        self.with_current(|task| task.id)
    }

    /// Tells a replica's subscribers, or with `None` the world's.
    pub fn publish(&self, replica: Option<usize>, topics: Topics) {
        for task in self.tasks.borrow_mut().iter_mut().filter(|it| it.scope.replica() == replica) {
            task.notify(topics.among(task.subscribed), self.now());
        }
    }

    pub fn ring(&self, id: TaskId) {
        for task in self.tasks.borrow_mut().iter_mut().filter(|task| task.id == id) {
            task.notify(Topics::BELL, self.now());
        }
    }

    /// Replaces the current task's subscriptions. A new topic counts as changed.
    pub fn subscribe(&self, topics: Topics) {
        self.with_current(|task| {
            task.unread |= topics.without(task.subscribed);
            task.subscribed = topics;
        });
    }

    /// What has changed since the current task last asked.
    pub fn take(&self) -> Topics {
        self.with_current(|task| std::mem::take(&mut task.unread))
    }

    /// Takes what has changed, if something has and it is all among these.
    pub fn dismiss(&self, topics: Topics) -> bool {
        let unread = self.with_current(|task| task.unread);
        unread.without(topics) == Topics::NONE && self.take() != Topics::NONE
    }

    pub async fn sleep(&self, time: Millis) {
        let due = self.now() + time;
        self.suspend(due, due, None).await;
    }

    /// Returns `reaction` after a topic changes, or else at `until`.
    ///
    /// The longer nothing has changed, the later a timer fires, as any may. A day of polling then
    /// takes a dozen steps.
    pub async fn wait(&self, until: Millis, reaction: Millis) {
        let (now, idle) = (self.now(), self.now() - self.changed_at());
        let is_exact = idle < ALERT_FOR || until < now + SHORT;
        let put_off_to = if is_exact { until } else { until.max(now + idle * 2) };
        self.suspend(until, put_off_to, Some(reaction)).await;
    }

    async fn suspend(&self, due: Millis, put_off_to: Millis, reaction: Option<Millis>) {
        self.with_current(|task| {
            (task.due, task.put_off_to, task.reaction) = (due, put_off_to, reaction);
            task.notify(Topics::NONE, self.now());
        });
        let mut has_slept = false;
        poll_fn(|_| {
            if std::mem::replace(&mut has_slept, true) { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    fn with_current<T>(&self, action: impl FnOnce(&mut Task) -> T) -> T {
        action(&mut self.tasks.borrow_mut()[self.current.get()])
    }
}
