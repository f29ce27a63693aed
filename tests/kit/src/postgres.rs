//! A database for each test, on the server that `scripts/test` starts.

use std::process::Command;

use url::Url;

/// An empty database, which is dropped with this value.
pub struct Postgres {
    server: Url,
    name: String,
}

impl Postgres {
    /// Creates it on the server in `RINGTUNE_TEST_POSTGRES`.
    pub fn create() -> Self {
        let server =
            std::env::var("RINGTUNE_TEST_POSTGRES").expect("scripts/test sets RINGTUNE_TEST_POSTGRES");
        let name = format!("test_{}", uuid::Uuid::new_v4().simple());
        psql(&server, &format!("CREATE DATABASE {name}")).unwrap();
        Self { server: server.parse().unwrap(), name }
    }

    /// Where it is.
    pub fn url(&self) -> String {
        let mut url = self.server.clone();
        url.set_path(&self.name);
        url.into()
    }

    /// What `sql` prints.
    pub fn query(&self, sql: &str) -> String {
        psql(&self.url(), sql).unwrap()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = psql(self.server.as_str(), &format!("DROP DATABASE {} WITH (FORCE)", self.name));
    }
}

fn psql(url: &str, sql: &str) -> Result<String, String> {
    let output = Command::new("psql").args(["-XAt", url, "-c", sql]).output();
    let output = output.map_err(|error| format!("cannot run psql: {error}"))?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}
