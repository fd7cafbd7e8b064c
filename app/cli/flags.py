"""Makes each setting a flag of the commands that it affects."""

import os
from collections.abc import Callable, Collection
from typing import Any, TypeVar, get_origin

import click
from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo

from licensestream.cli.startup import QUICK
from licensestream.runtime.config import Config, variable


class SettingOption(click.Option):
    def __init__(self, name: str, field: FieldInfo, *, hidden: bool = False) -> None:
        flag = name.replace("_", "-")
        switch = field.annotation is bool
        default = field.default
        shown = isinstance(default, str | int | float) and not isinstance(default, SecretStr)
        self._repeats = get_origin(field.annotation) is tuple
        super().__init__(
            [f"--{flag}/--no-{flag}" if switch else f"--{flag}", name],
            default=None,
            multiple=self._repeats,
            hidden=hidden,
            metavar=None if switch else "VALUE",
            help=f"{field.description}  [default: {default}]" if shown else field.description,
        )

    def process_value(self, ctx: click.Context, value: Any) -> Any:
        given = super().process_value(ctx, value)
        return (",".join(given or ()) or None) if self._repeats else given


C = TypeVar("C", bound=click.Command)


def _help_all(context: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if wanted:
        for option in context.command.params:
            if isinstance(option, SettingOption):
                option.hidden = False
        click.echo(context.get_help())
        context.exit()


def settings(*groups: type[BaseModel], shown: Collection[str] | None = None) -> Callable[[C], C]:
    """Goes above `@click.command`, whose function then takes a `Config` first, with the flags laid over it.

    A command that runs another passes its own as that one's `obj`. With `shown`, `--help` lists only those
    settings, and `--help-all` the rest.
    """

    def add(command: C) -> C:
        fields = {name: field for group in groups for name, field in group.model_fields.items()}
        command.params += [
            SettingOption(name, field, hidden=name not in (shown or fields)) for name, field in fields.items()
        ]
        if shown:
            what = "Show every setting too, such as --cache."
            command.params.append(
                click.Option(
                    ["--help-all"], is_flag=True, is_eager=True, expose_value=False, callback=_help_all, help=what
                )
            )
        callback = command.callback
        assert callback is not None

        def configured(**arguments: Any) -> Any:
            flags = {name: arguments.pop(name) for name in fields}
            config = (click.get_current_context().obj or Config.of_process()).with_settings(**flags)
            for group in filter(config.sets, groups):
                config.get(group)  # A wrong setting is refused before any work.
            if command.name not in QUICK:
                from licensestream.runtime import logs

                logs.configure(config)
            return callback(config, **arguments)

        command.callback = configured
        return command

    return add


_Adding = Callable[[click.Command], click.Command]


def sparing(few: _Adding, every: _Adding, *, given: str) -> _Adding:
    """In place of `settings`, for a command that needs only a few of them once the setting `given` is set.

    The others are then neither loaded nor checked before they are used, unless a flag is not among the few.
    """

    def add(command: click.Command) -> click.Command:
        def copy(kind: type[click.Command]) -> click.Command:
            return kind(command.name, callback=command.callback, params=[*command.params], help=command.help)

        class Sparing(click.Command):
            def make_context(
                self, info_name: str | None, args: list[str], parent: click.Context | None = None, **extra: Any
            ) -> click.Context:
                flags = {word.partition("=")[0] for word in args if word.startswith("-")}
                known = {flag for one in self.params for flag in (*one.opts, *one.secondary_opts)}
                if flags <= known and (f"--{given}" in flags or os.environ.get(variable(given))):
                    return super().make_context(info_name, args, parent, **extra)
                return every(copy(click.Command)).make_context(info_name, args, parent, **extra)

            def invoke(self, ctx: click.Context) -> Any:
                return super().invoke(ctx) if ctx.command is self else ctx.command.invoke(ctx)

        return few(copy(Sparing))

    return add
