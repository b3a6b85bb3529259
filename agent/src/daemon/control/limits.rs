//! Keeps one user from using up the daemon.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use acctrace_model::sync::lock;
use foldhash::HashMap;

const MAX_CONNECTIONS_OF_USER: usize = 16;
const MAX_CONNECTIONS_OF_ROOT: usize = 64;
/// Root's do not count, so that users cannot lock it out.
const MAX_CONNECTIONS_OF_ALL_USERS: usize = 128;
const REQUESTS_PER_SECOND: f64 = 20.0;
const BURST: f64 = 100.0;

struct Account {
    connections: usize,
    turns: f64,
    updated: Instant,
}

impl Account {
    fn refill(&mut self) -> f64 {
        let elapsed = std::mem::replace(&mut self.updated, Instant::now()).elapsed();
        self.turns = (self.turns + elapsed.as_secs_f64() * REQUESTS_PER_SECOND).min(BURST);
        self.turns
    }
}

#[derive(Default)]
pub(super) struct Limits(Mutex<HashMap<u32, Account>>);

/// One connection, until it is dropped.
pub(super) struct Slot {
    limits: Arc<Limits>,
    user: u32,
}

impl Limits {
    pub(super) fn admit(self: &Arc<Self>, user: u32) -> Result<Slot, &'static str> {
        let accounts = &mut *lock(&self.0);
        accounts.retain(|_, account| account.connections > 0 || account.refill() < BURST);
        let of_users: usize =
            accounts.iter().filter(|it| *it.0 != 0).map(|it| it.1.connections).sum();
        let fresh = Account { connections: 0, turns: BURST, updated: Instant::now() };
        let own = accounts.entry(user).or_insert(fresh);
        let has_room = match user {
            0 => own.connections < MAX_CONNECTIONS_OF_ROOT,
            _ => {
                own.connections < MAX_CONNECTIONS_OF_USER && of_users < MAX_CONNECTIONS_OF_ALL_USERS
            }
        };
        own.connections += usize::from(has_room);
        let slot = has_room.then(|| Slot { limits: self.clone(), user });
        slot.ok_or("the daemon has too many connections; end some other acctrace commands")
    }
}

impl Slot {
    pub(super) fn take_turn(&self) -> bool {
        lock(&self.limits.0).get_mut(&self.user).is_some_and(|account| {
            let has_turn = account.refill() >= 1.0;
            account.turns -= f64::from(u8::from(has_turn));
            has_turn
        })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        lock(&self.limits.0).entry(self.user).and_modify(|account| account.connections -= 1);
    }
}
