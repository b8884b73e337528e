"""Blocks a drain while a pod carries an annotation."""

from typing import Annotated

from haulout_sdk import AnnotationPolicy, Pod, Request, Ruling, export


@export
class Policy(AnnotationPolicy):
    # The fields are the plugin's settings.
    annotation: Annotated[str, "Keeps a pod in place."] = "example.com/do-not-evict"

    def pod(self, request: Request, pod: Pod) -> Ruling:
        if self.annotation not in pod.annotations:
            return Ruling.proceed()
        return Ruling.block(
            reason="DoNotEvict",
            message=f"{pod.qualified_name} must not be evicted",
            fix=f"remove its annotation {self.annotation}",
        )
