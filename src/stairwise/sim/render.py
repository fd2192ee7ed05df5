"""Camera images and masks, with no display."""

import atexit
import ctypes.util
import os
import sys
import threading
import weakref
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import mujoco
import numpy as np

from stairwise.design import Setup
from stairwise.errors import InputError
from stairwise.sim.arm import World
from stairwise.sim.factors import parameters
from stairwise.sim.scene import empty_scene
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
    """Draws episode after episode. Only textures are uploaded anew, and only when they change.

    Args:
        polished: add shadows, smooth edges and rounder shapes, for pictures that people look at.
    """

    def __init__(self, height: int, width: int, polished: bool = False) -> None:
        self._gl = _gl_context(threading.current_thread())
        self._gl.make_current()
        self._paints = _resources(height, width, polished)
        self._context = mujoco.MjrContext(self._paints, mujoco.mjtFontScale.mjFONTSCALE_50)
        # Its buffers must be freed with our OpenGL context current, not whichever one is when it is collected.
        self.close = weakref.finalize(self, _free, self._gl, self._context)
        self.close.atexit = False
        self._scene = mujoco.MjvScene(self._paints, maxgeom=200)
        self._scene.flags[:] = 0
        self._scene.flags[mujoco.mjtRndFlag.mjRND_CULL_FACE] = 1
        self._scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = polished
        self._options, self._camera = mujoco.MjvOption(), mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._viewport = mujoco.MjrRect(0, 0, width, height)
        self._pixels = np.empty((height, width, 3), np.uint8)
        self._painted: dict[str, tuple[str, ...]] = {}

    def paint(self, setup: Setup) -> None:
        """Put on the setup's textures."""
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
        # A pixel's red is one more than its geom's place in the scene, which draws every geom in order.
        geoms = self._draw()[..., 0]
        self._scene.flags[_SHAPE_FLAGS] = 0
        model = world.model
        owner = model.geom_bodyid.copy()
        owner[[model.geom(f"{side} finger").id for side in ("left", "right")]] = model.body("gripper").id
        # The background counts as the world's, and a body that this episode lacks has the id -1.
        ids = [mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, name) for name in bodies]
        return np.append(0, owner)[geoms] == np.array(ids)[:, None, None]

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


def _resources(height: int, width: int, polished: bool) -> mujoco.MjModel:
    """The empty scene with full-size textures: all that OpenGL needs to hold for any episode."""
    spec = empty_scene()
    for surface, size in _TEXTURE_SIZES.items():
        spec.texture(surface).width = spec.texture(surface).height = size
    spec.visual.global_.offheight, spec.visual.global_.offwidth = height, width
    quality = spec.visual.quality
    quality.offsamples, quality.shadowsize = (4, 4096) if polished else (0, 0)
    quality.numslices, quality.numstacks, quality.numquads = (32, 16, 24) if polished else (10, 4, 1)
    return spec.compile()
