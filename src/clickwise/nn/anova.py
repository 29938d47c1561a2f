"""ANOVA kernels: interactions among every set of t fields, in time linear in the number of fields."""

from torch import Tensor


def anova_kernels(fields: Tensor, order: int) -> list[Tensor]:
    """For t = 1..`order`, the sum over all sets of t fields of their elementwise product. B x F x D -> B x D.

    Newton's identities give them from the power sums p_k = sum of e^k:
    t a_t = sum over k of (-1)^(k - 1) a_(t - k) p_k. So a_2 = (p1^2 - p2) / 2.
    """
    power = fields
    sums = [fields.sum(dim=1)]
    kernels = [sums[0]]
    for t in range(2, order + 1):
        power = power * fields
        sums.append(power.sum(dim=1))
        total = sums[-1]
        for k in range(t - 1, 0, -1):
            total = kernels[t - k - 1] * sums[k - 1] - total
        kernels.append(total / t)
    return kernels
