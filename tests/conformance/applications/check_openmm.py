"""OpenMM's OpenCL platform gives the forces and the motion of its Reference platform."""

import itertools
from functools import partial

import numpy as np
import openmm

from checks import Check, main

SIDE = 6  # molecules along an edge of the box
SPACING_NM = 0.35
STEPS = 20


def make_water(method, rigid):
    """Returns a box of molecules with three atoms, and their positions."""
    system = openmm.System()
    system.setDefaultPeriodicBoxVectors(*(np.eye(3) * SIDE * SPACING_NM))
    pairs, bonds = openmm.NonbondedForce(), openmm.HarmonicBondForce()
    angles = openmm.HarmonicAngleForce()
    pairs.setNonbondedMethod(method)
    pairs.setCutoffDistance(0.9)
    pairs.setPMEParameters(3.2, 20, 20, 20)  # or each platform would choose its own grid
    random = np.random.default_rng(1)
    positions = []
    for place in itertools.product(range(SIDE), repeat=3):
        oxygen = system.getNumParticles()
        turn = np.linalg.qr(random.normal(size=(3, 3)))[0]
        positions += list(np.array(place) * SPACING_NM +
                          np.array([[0, 0, 0], [0.1, 0, 0], [-0.028, 0.096, 0]]) @ turn)
        for mass, charge, depth in (16, -0.8, 0.65), (1, 0.4, 0), (1, 0.4, 0):
            system.addParticle(mass)
            pairs.addParticle(charge, 0.315, depth)
        for first, second, length in (0, 1, 0.1), (0, 2, 0.1), (1, 2, 0.16):
            pairs.addException(oxygen + first, oxygen + second, 0, 1, 0)
            if rigid:
                system.addConstraint(oxygen + first, oxygen + second, length)
            elif first == 0:
                bonds.addBond(oxygen, oxygen + second, 0.099, 4e5)
        angles.addAngle(oxygen + 1, oxygen, oxygen + 2, 1.82, 400)
    for force in pairs, bonds, angles:
        system.addForce(force)
    return system, np.array(positions)


def forces(context):
    state = context.getState(getForces=True, getEnergy=True)
    in_units = openmm.unit.md_unit_system
    return np.append(state.getForces(asNumpy=True).value_in_unit_system(in_units),
                     state.getPotentialEnergy().value_in_unit_system(in_units))


def motion(context):
    context.getIntegrator().step(STEPS)
    positions = context.getState(getPositions=True).getPositions(asNumpy=True)
    return positions.value_in_unit(openmm.unit.nanometer)


def check(observe, method, precision, tolerance, kernels):
    system, positions = make_water(method, rigid=observe is motion)

    def on(platform, **properties):
        context = openmm.Context(system, openmm.VerletIntegrator(0.001),
                                 openmm.Platform.getPlatformByName(platform), properties)
        context.setPositions(positions)
        return partial(observe, context)

    return Check(kernels, on("OpenCL", Precision=precision), on("Reference"), tolerance)


NONBONDED = openmm.NonbondedForce

# Forces are about 1,000 kJ/mol/nm, and atoms move about 0.01 nm.
main({
    "forces": partial(check, forces, NONBONDED.NoCutoff, "single", 0.1,
                      "computeNonbonded computeBondedForces"),
    "forces-pme": partial(check, forces, NONBONDED.PME, "double", 0.01,
                          "computeNonbonded findBlocksWithInteractions gridSpreadCharge execFFT"),
    "motion": partial(check, motion, NONBONDED.CutoffPeriodic, "mixed", 1e-5,
                      "computeNonbonded integrateVerletPart1 applySettleToPositions"),
})
