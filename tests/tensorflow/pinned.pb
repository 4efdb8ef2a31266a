
;
xPlaceholder*
dtype0*
shape:ÿÿÿÿÿÿÿÿÿ
#
yNegx"/device:GPU:7*
T0"Ñ