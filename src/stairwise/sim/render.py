"""Camera images and masks, with no display."""

import atexit
import ctypes.util
import os
import sys
import threading
import weakref
from collections.abc import Sequence
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import mujoco
import numpy as np

from stairwise.design import Setup
from stairwise.errors import InputError
from stairwise.sim.arm import World
from stairwise.sim.factors import parameters
from stairwise.sim.scene import MAX_GEOMS, empty_scene
from stairwise.sim.textures import texture

_TEXTURE_SIZES = {"table": 512, "object": 32}
_SHAPE_FLAGS = [int(mujoco.mjtRndFlag.mjRND_SEGMENT), int(mujoco.mjtRndFlag.mjRND_IDCOLOR)]
_NO_GL = (
    "The simulator cannot render: {}. Install EGL and a driver for it. On Debian or Ubuntu: "
    "sudo apt-get install libegl1 libopengl0 libgl1-mesa-dri. On Fedora: sudo dnf install mesa-libEGL "
    "libglvnd-opengl mesa-dri-drivers."
)


@cache
def _gl_context(thread: threading.Thread | None = None) -> Any:
    """One OpenGL context for each thread. On Linux it is EGL's, unless MUJOCO_GL names another."""
    make = mujoco.GLContext
    try:
        if sys.platform == "linux" and os.environ.get("MUJOCO_GL", "egl") in ("egl", ""):
            if not ctypes.util.find_library("EGL"):
                raise ImportError("libEGL is missing")
            # Mesa exports its LLVM to the whole process, and Triton's own LLVM crashes if it loads second.
            # Any PyTorch optimiser loads Triton.
            if find_spec("triton"):
                import_module("triton")
            make = import_module("mujoco.egl").GLContext
        context = make(1, 1)
    except Exception as error:  # PyOpenGL reports a missing library through several unrelated types.
        raise InputError(_NO_GL.format(str(error).rstrip("."))) from None
    atexit.register(context.free)
    return context


class Renderer:
    """Draws episode after episode. Textures are uploaded anew only when they change.

    Args:
        polished: add shadows, smooth edges and rounder shapes, for pictures that people look at.
    """

    def __init__(self, height: int, width: int, polished: bool = False) -> None:
        self._gl = _gl_context(threading.current_thread())
        self._resources = partial(_resources, height=height, width=width, polished=polished)
        self._upload(empty_scene())
        self._usual_assets = _assets(self._paints)
        self._episode: mujoco.MjModel | None = None
        self._scene = mujoco.MjvScene(self._paints, maxgeom=MAX_GEOMS)
        self._scene.flags[:] = 0
        self._scene.flags[mujoco.mjtRndFlag.mjRND_CULL_FACE] = 1
        self._scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = polished
        self._options, self._camera = mujoco.MjvOption(), mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._viewport = mujoco.MjrRect(0, 0, width, height)
        self._pixels = np.empty((height, width, 3), np.uint8)

    def prepare(self, spec: mujoco.MjSpec, model: mujoco.MjModel, setup: Setup) -> None:
        """Get ready for an episode: upload any meshes and materials of its own, and put on the setup's textures."""
        if model is self._episode:
            return
        self._episode, self._owners = model, np.empty(0, int)
        if _assets(model) != self._usual_assets:
            self.close()
            self._upload(spec.copy())
        self._gl.make_current()
        for surface, size in _TEXTURE_SIZES.items():
            kind, number = name = parameters(setup, f"{surface}_texture")
            if self._painted.get(surface) != name:
                slot = self._paints.texture(surface)
                slot.data.reshape(-1, size, size, 3)[:] = texture(kind, int(number), size)
                mujoco.mjr_uploadTexture(self._paints, self._context, slot.id)
                self._painted[surface] = name

    def image(self, world: World, camera: str) -> np.ndarray:
        """(height, width, 3) uint8 RGB."""
        self._look(world, camera)
        return self._draw().copy()

    def masks(self, world: World, camera: str, bodies: Sequence[str]) -> np.ndarray:
        """(bodies, height, width) bool: where each body is visible. The gripper includes its fingers."""
        self._look(world, camera)
        self._scene.flags[_SHAPE_FLAGS] = 1
        # A pixel's red is one more than its shape's place in the scene, and 0 in the background.
        shapes = self._draw()[..., 0]
        self._scene.flags[_SHAPE_FLAGS] = 0
        if len(self._owners) != self._scene.ngeom + 1:
            self._owners = _owners(self._scene, world.model)
        # A body that this episode lacks has the id -1.
        ids = [mujoco.mj_name2id(world.model, mujoco.mjtObj.mjOBJ_BODY, name) for name in bodies]
        return self._owners[shapes] == np.array(ids)[:, None, None]

    def _upload(self, spec: mujoco.MjSpec) -> None:
        self._gl.make_current()
        self._paints = self._resources(spec)
        self._painted: dict[str, tuple[str, ...]] = {}
        self._context = mujoco.MjrContext(self._paints, mujoco.mjtFontScale.mjFONTSCALE_50)
        # Its buffers must be freed with our OpenGL context current, not whichever one is when it is collected.
        self.close = weakref.finalize(self, _free, self._gl, self._context)
        self.close.atexit = False

    def _look(self, world: World, camera: str) -> None:
        self._gl.make_current()
        self._camera.fixedcamid = world.model.camera(camera).id
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(world.model, world.data, self._options, None, self._camera, everything, self._scene)

    def _draw(self) -> np.ndarray:
        # Renderers share the OpenGL context, so each must bind its own buffer.
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        mujoco.mjr_render(self._viewport, self._scene, self._context)
        mujoco.mjr_readPixels(self._pixels, None, self._viewport, self._context)
        return self._pixels[::-1]


def _free(gl: Any, context: mujoco.MjrContext) -> None:
    gl.make_current()
    context.free()


def _owners(scene: mujoco.MjvScene, model: mujoco.MjModel) -> np.ndarray:
    """The body of the background, then of each shape. MuJoCo leaves hidden geoms out of a scene, and puts sites in."""
    bodies, geom = model.geom_bodyid.copy(), int(mujoco.mjtObj.mjOBJ_GEOM)
    bodies[[model.geom(f"{side} finger").id for side in ("left", "right")]] = model.body("gripper").id
    return np.array([0, *(bodies[own.objid] if own.objtype == geom else 0 for own in scene.geoms[: scene.ngeom])])


def _assets(model: mujoco.MjModel) -> tuple[int, ...]:
    """Counts of the things that OpenGL must be given before it can draw them."""
    planes = (model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)).sum()
    return model.nmesh, model.nhfield, model.ntex, model.nmat, planes


def _resources(spec: mujoco.MjSpec, height: int, width: int, polished: bool) -> mujoco.MjModel:
    """The scene with full-size textures. The empty one is all that OpenGL needs to hold for our own tasks."""
    for surface, size in _TEXTURE_SIZES.items():
        spec.texture(surface).width = spec.texture(surface).height = size
    spec.visual.global_.offheight, spec.visual.global_.offwidth = height, width
    quality = spec.visual.quality
    quality.offsamples, quality.shadowsize = (4, 4096) if polished else (0, 0)
    quality.numslices, quality.numstacks, quality.numquads = (32, 16, 24) if polished else (10, 4, 1)
    return spec.compile()
