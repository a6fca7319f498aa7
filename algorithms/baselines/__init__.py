"""The methods with which Qian et al. 2017 compare KL-TFCM."""
