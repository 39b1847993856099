"""The operators whose right result is not unique, so that the CPU's is no reference for a GPU's."""

RANDOM = "its result is random, and a GPU draws other numbers"
UNINITIALISED = "its result is uninitialised memory"
SIGNS = "the signs of its vectors are arbitrary"
PIVOTS = "several choices of pivot are right"
TIES = "among equal elements, any may be chosen"
COLLISIONS = "of several writes to one place, any may win"
STORAGE = "it reads storage outside its input, which a copy to the CPU does not have"
UNSPECIFIED = "what it returns beside its output is left to each device"

NAMES = {
    RANDOM: """
        bernoulli cauchy exponential geometric log_normal multinomial normal rand_like randint randint_like randn
        randn_like uniform pca_lowrank svd_lowrank
        nn.functional.alpha_dropout nn.functional.dropout nn.functional.dropout2d nn.functional.dropout3d
        nn.functional.feature_alpha_dropout nn.functional.fractional_max_pool2d nn.functional.fractional_max_pool3d
        nn.functional.rrelu nn.functional.multi_head_attention_forward nn.functional.scaled_dot_product_attention
    """,
    UNINITIALISED: """
        empty empty_like empty_permuted empty_strided new_empty new_empty_strided resize_ resize_as_
    """,
    SIGNS: "linalg.eig linalg.eigh linalg.svd svd",
    PIVOTS: "linalg.ldl_factor linalg.ldl_factor_ex",
    TIES: "argsort kthvalue mode sort topk",
    COLLISIONS: "nn.functional.max_unpool1d nn.functional.max_unpool2d nn.functional.max_unpool3d",
    UNSPECIFIED: "native_batch_norm _native_batch_norm_legit",
    STORAGE: "as_strided as_strided_copy as_strided_scatter",
}
REASONS = {name: reason for reason, names in NAMES.items() for name in names.split()}
