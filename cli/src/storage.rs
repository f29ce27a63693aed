//! The flags that say where results are kept.

use std::path::PathBuf;

use ringtune_core::Invalid;
use ringtune_tuner::Database;

use crate::console::shell_word;
use crate::process::variable;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Keep results in an SQLite file here [env: RINGTUNE_DATA_DIR] [default: ~/.local/share/ringtune]
    #[arg(long, value_name = "DIR", conflicts_with = "database_url")]
    data_dir: Option<PathBuf>,
    /// Keep results in PostgreSQL: postgres://USER:PASSWORD@HOST/DATABASE [env: RINGTUNE_DATABASE_URL]
    #[arg(long, value_name = "URL")]
    database_url: Option<String>,
}

impl Arguments {
    /// A flag wins over either variable.
    pub fn database(&self) -> Result<Database, Invalid> {
        if let Some(directory) = &self.data_dir {
            return sqlite(directory.clone());
        }
        if let Some(url) = self.database_url.clone().or(variable("RINGTUNE_DATABASE_URL")?) {
            return Database::postgres(&url);
        }
        let absolute = |name| Some(PathBuf::from(std::env::var_os(name)?)).filter(|path| path.is_absolute());
        let data_home =
            absolute("XDG_DATA_HOME").or_else(|| Some(std::env::home_dir()?.join(".local/share")));
        let directory =
            variable("RINGTUNE_DATA_DIR")?.map(PathBuf::from).or(data_home.map(|home| home.join("ringtune")));
        sqlite(
            directory
                .ok_or_else(|| Invalid::new("--data-dir", "is needed, since there is no home directory"))?,
        )
    }

    pub fn is_given(&self) -> bool {
        self.data_dir.is_some() || self.database_url.is_some()
    }

    /// The flags that make another command use the same place. A URL may hold a password.
    pub fn as_flags(&self) -> String {
        match (&self.data_dir, &self.database_url) {
            (Some(directory), _) => format!(" --data-dir {}", shell_word(&directory.to_string_lossy())),
            (_, Some(_)) => " --database-url URL".into(),
            _ => String::new(),
        }
    }
}

fn sqlite(directory: PathBuf) -> Result<Database, Invalid> {
    if directory.exists() && !directory.is_dir() {
        return Err(Invalid::new("--data-dir", format!("{} is not a directory", directory.display())));
    }
    Ok(Database::sqlite(directory))
}
