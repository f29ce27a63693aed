-- JSON: why the sweep's revision was kept from jobs until someone approves it.
ALTER TABLE sweeps ADD COLUMN holds TEXT NOT NULL DEFAULT '[]';
