#!/usr/bin/env bash
# Usage: CICCADA_NATS=nats://ciccada:PASSWORD@HOST sbatch workers.sbatch
#SBATCH --job-name=ciccada
#SBATCH --array=1-10
#SBATCH --cpus-per-task=16
# Each job may take 4 GiB before its compiler counts as out of memory.
#SBATCH --mem-per-cpu=4G
#SBATCH --time=4:00:00
# A minute's notice lets a worker hand its jobs back.
#SBATCH --signal=B:TERM@60
set -eu
: "${CICCADA_NATS:?set it to the URL of the NATS server}"
exec ciccada worker --toolkit 13.5 --jobs "$SLURM_CPUS_PER_TASK"
