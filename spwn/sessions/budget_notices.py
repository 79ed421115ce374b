"""Tells the inbox when a budget is 80% spent, and when it is all spent. Each notice comes once in a period."""

from spwn.core.budgets import Budget
from spwn.sessions.principal import Account, Principal
from spwn.store.inbox import InboxTable, Item
from spwn.store.spending import Spent

_WARNING_SHARE = 0.8


async def tell_if_due(inbox: InboxTable, principal: Principal, account: Account, budget: Budget, spent: Spent) -> None:
    """Posts the notice that `spent` calls for, if any. A run that spends its own budget gets an error instead."""
    usd, tokens = spent.usd or 0, (spent.tokens or 0) + spent.estimate
    shares = [(round(usd / budget.usd, 9), f"${usd:.2f} of ${budget.usd:g}")] if budget.usd else []
    shares += [(tokens / budget.tokens, f"{tokens:,} of {budget.tokens:,} tokens")] if budget.tokens else []
    share, amounts = max(shares, default=(0, ""))
    is_spent, period = share >= 1, budget.period()
    trouble = f"budget:{account.workflow}:{period.start if period else account.run}:{budget}:"
    if account.is_the_machines:  # close the notices about an earlier value of [budget]
        await inbox.close_troubles_but(f"budget:{account.workflow}:", trouble)
    if share < _WARNING_SHARE or (is_spent and not period):
        return
    owner, setting = (
        ("this machine", "[budget] in config.toml") if account.is_the_machines else (account.workflow, "meta.budget")
    )
    until = f" until {period.end}, or" if period else ""
    outlook = (
        f"No agent of {owner} works{until} until {setting} is raised"
        if is_spent
        else f"Agents stop at 100% of {setting}"
    )
    reached = "all" if is_spent else f"over {_WARNING_SHARE:.0%}"
    item = Item(
        project=account.project or principal.home.id,
        kind="post",
        run=account.run,
        text=f"{owner} has spent {reached} of its budget for the {budget.per}: {amounts}. {outlook}",
        deadline=period and period.end_ms,
        trouble=f"{trouble}{is_spent}",
    )
    await inbox.add_once(item, for_all_projects=account.is_the_machines)
