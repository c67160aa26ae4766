"""The prover's verdicts on generated pairs of functions, held against running all inputs."""
