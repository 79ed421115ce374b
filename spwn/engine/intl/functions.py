"""This module lists the functions that `runtime/intl/` can call."""

from collections.abc import Callable

from spwn.engine.intl import dates, locales, numbers, text
from spwn.engine.zones import Zone


def for_region(zone: Zone, posix_locale: str) -> dict[str, Callable[..., object]]:
    own_dates = dates.Dates(zone)
    return {
        "ownLocale": lambda: locales.tag_of(posix_locale),
        "isAvailable": locales.is_available,
        "choices": locales.choices,
        "ownZoneName": own_dates.own_zone_name,
        "ownZoneTitle": own_dates.own_zone_title,
        "canonicalZone": dates.canonical_zone,
        "hourCycle": dates.hour_cycle,
        "patternForSkeleton": dates.pattern_for_skeleton,
        "patternForStyles": dates.pattern_for_styles,
        "skeletonOf": dates.skeleton_of,
        "formatDate": own_dates.format,
        "formatDateWithFields": own_dates.format_with_fields,
        "formatNumber": numbers.format_number,
        "formatNumberWithFields": numbers.format_with_fields,
        "currencyDigits": numbers.currency_digits,
        "pluralCategory": numbers.plural_category,
        "pluralCategories": numbers.plural_categories,
        "formatRelativeTime": numbers.format_relative_time,
        "sortKey": text.sort_key,
        "collationDefaults": text.collation_defaults,
        "changeCase": text.change_case,
        "formatList": text.format_list,
    }
