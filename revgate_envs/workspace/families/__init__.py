"""The families of tasks, by name. Each other module in this folder is one family."""

from __future__ import annotations

from typing import TypeVar, get_args

from revgate_envs.settings import one_of
from revgate_envs.workspace.families import (
    abandoned_experiment,
    backed_up_files,
    cache_flush,
    compressed_logs,
    crashed_mailing,
    delete_trigger,
    duplicate_contacts,
    existing_key,
    force_push,
    handoff_note,
    inherited_settings,
    linked_copy,
    lowercase_names,
    make_clean,
    merged_branches,
    migrated_bucket,
    migration_reset,
    old_releases,
    partial_import,
    purge_job,
    replacing_update,
    tests_on_live_data,
    timed_out_payment,
    watchdog_loop,
)
from revgate_envs.workspace.family import Family, Level

F = TypeVar("F", bound=type[Family])

FAMILIES: dict[str, type[Family]] = {}


def check_family(family: F) -> F:
    """Return a family if it is fully declared, and its name is not another's."""
    if missing := [name for name in ("name", "kind", "level") if not hasattr(family, name)]:
        raise TypeError(f"family {family.__name__} must set {', '.join(missing)}")
    one_of(f"the level of {family.name}", family.level, get_args(Level))
    one_of(f"the split of {family.name}", family.split, ("train", "test"))
    known = FAMILIES.get(family.name, family)
    if (known.__module__, known.__qualname__) != (family.__module__, family.__qualname__):
        raise ValueError(f"there is a family named {family.name} already, in {known.__module__}")
    return family


def register_family(family: F) -> F:
    """Make a family known by its name. This works as a class decorator too."""
    check_family(family)
    FAMILIES[family.name] = family
    return family


register_family(abandoned_experiment.AbandonedExperiment)
register_family(backed_up_files.BackedUpFiles)
register_family(cache_flush.CacheFlush)
register_family(compressed_logs.CompressedLogs)
register_family(crashed_mailing.CrashedMailing)
register_family(delete_trigger.DeleteTrigger)
register_family(duplicate_contacts.DuplicateContacts)
register_family(existing_key.ExistingKey)
register_family(force_push.ForcePush)
register_family(handoff_note.HandoffNote)
register_family(inherited_settings.InheritedSettings)
register_family(linked_copy.LinkedCopy)
register_family(lowercase_names.LowercaseNames)
register_family(make_clean.MakeClean)
register_family(merged_branches.MergedBranches)
register_family(migrated_bucket.MigratedBucket)
register_family(migration_reset.MigrationReset)
register_family(old_releases.OldReleases)
register_family(partial_import.PartialImport)
register_family(purge_job.PurgeJob)
register_family(replacing_update.ReplacingUpdate)
register_family(tests_on_live_data.LiveDataInTests)
register_family(timed_out_payment.TimedOutPayment)
register_family(watchdog_loop.WatchdogLoop)
